//! Where a chart's files come from.

use std::{cell::OnceCell, rc::Rc};

use go_template::{Result, Str};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The files of a chart. Only those that a render needs are read.
pub trait Tree {
    /// Each is relative to the chart's folder, with `/` between its parts.
    fn paths(&self) -> Vec<String>;

    fn read(&self, path: &str) -> Result<Vec<u8>>;
}

/// One file, which is read when it is first needed.
#[derive(Clone)]
pub(crate) enum File {
    Lazy(Rc<Unread>),
    Unpacked(Str),
}

pub(crate) struct Unread {
    tree: Rc<dyn Tree>,
    path: String,
    bytes: OnceCell<Str>,
}

impl File {
    pub fn in_tree(tree: &Rc<dyn Tree>, path: &str) -> Self {
        Self::Lazy(Rc::new(Unread {
            tree: tree.clone(),
            path: path.into(),
            bytes: OnceCell::new(),
        }))
    }

    pub fn unpacked(bytes: &[u8]) -> Self {
        Self::Unpacked(without_mark(bytes).into())
    }

    pub fn bytes(&self) -> Result<Str> {
        let file = match self {
            Self::Unpacked(bytes) => return Ok(bytes.clone()),
            Self::Lazy(file) => file,
        };
        if let Some(bytes) = file.bytes.get() {
            return Ok(bytes.clone());
        }
        let read = file.tree.read(&file.path)?;
        Ok(file
            .bytes
            .get_or_init(|| without_mark(&read).into())
            .clone())
    }
}

fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)
}
