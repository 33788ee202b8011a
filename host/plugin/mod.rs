//! Everything that can be known of a plugin without running it: its file, manifest, input and
//! permissions, and the registry that it comes from.

mod bundled;
pub(crate) mod component;
pub(crate) mod files;
pub(crate) mod input;
mod manifest;
pub(crate) mod permissions;
pub(crate) mod registry;

use std::{borrow::Cow, fmt, io::Read, path::Path, sync::Arc};

pub(crate) use bundled::INSTALLERS;
pub(crate) use component::World;
pub(crate) use manifest::Manifest;

use crate::base::{
    error::{Error, Result},
    format::digest,
    limits::{Limit, Limits},
    text::nearest,
};

/// A component with a valid manifest. Making one runs none of its code. It is cheap to clone.
#[derive(Clone)]
pub struct Plugin {
    contents: Arc<Contents>,
    source: Source,
    /// The public keys, in PEM, whose signatures were verified.
    signers: Vec<String>,
}

struct Contents {
    bytes: Cow<'static, [u8]>,
    digest: String,
    /// A hash of what is compiled, in hex. A new manifest does not change it.
    code_hash: String,
    manifest: Manifest,
    world: World,
    bundled: bool,
}

/// Where a plugin came from.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Bundled,
    File(String),
    Registry {
        reference: String,
        repository: String,
    },
    Memory,
}

impl Plugin {
    /// One of the plugins that ship in the binary, such as `servicemesh`.
    ///
    /// # Errors
    /// If none has that name.
    pub fn bundled(name: &str) -> Result<Self> {
        let names = || bundled::ALL.iter().map(|(name, _)| *name);
        let (_, bytes) = bundled::ALL
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| {
                Error::usage(format!("{name:?} is neither a file nor a bundled plugin")).hint(
                    match nearest(name, names()) {
                        Some(known) => format!("did you mean {known:?}?"),
                        None => format!(
                            "the bundled plugins are: {}",
                            names().collect::<Vec<_>>().join(", ")
                        ),
                    },
                )
            })?;
        Self::new(Cow::Borrowed(bytes), Source::Bundled)
    }

    /// A plugin from the bytes of a component.
    ///
    /// # Errors
    /// If they are not a component of this contract with a valid manifest.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        Self::new(bytes.into(), Source::Memory)
    }

    pub(crate) fn from_file(path: &Path, limits: &Limits) -> Result<Self> {
        let mut bytes = Vec::new();
        let most = limits.get(Limit::ComponentSize) + 1;
        let read =
            std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
        read.map_err(|error| {
            Error::usage(format!(
                "cannot read the plugin {}: {error}",
                path.display()
            ))
        })?;
        limits.check(Limit::ComponentSize, bytes.len())?;
        let source = Source::File(
            std::path::absolute(path)
                .as_deref()
                .unwrap_or(path)
                .display()
                .to_string(),
        );
        Self::new(bytes.into(), source).map_err(|error| error.within(path.display()))
    }

    pub(crate) fn new(bytes: Cow<'static, [u8]>, source: Source) -> Result<Self> {
        let outline = component::outline(&bytes)?;
        let text = outline.manifest.ok_or_else(|| {
            Error::usage("the component has no manifest")
                .hint("attach one with `host pack WASM --manifest FILE --out FILE`")
        })?;
        let manifest = Manifest::parse(text)?;
        let world = outline.world;
        let digest = digest::of(&bytes);
        let bundled = bundled::ALL.iter().any(|(_, known)| **known == *bytes)
            || bundled::was_released(&manifest.name, &digest);
        let code_hash = digest::hex(outline.code);
        let contents = Contents {
            digest,
            code_hash,
            bytes,
            manifest,
            world,
            bundled,
        };
        Ok(Self {
            contents: Arc::new(contents),
            source,
            signers: Vec::new(),
        })
    }

    /// The name in its manifest.
    pub fn name(&self) -> &str {
        &self.contents.manifest.name
    }

    /// The component's SHA-256, as `sha256:<hex>`.
    pub fn digest(&self) -> &str {
        &self.contents.digest
    }

    /// Validates an input against the plugin's schema, without running it.
    ///
    /// # Errors
    /// With each field that does not fit.
    pub fn check_input(&self, input: &input::Input) -> Result<()> {
        input.prepare(self.manifest().schema()).map(drop)
    }

    /// Validates an input, and fills in its defaults.
    pub(crate) fn prepare(&self, input: &input::Input) -> Result<input::Prepared> {
        let schema = self.manifest().schema();
        // A bundled plugin's own defaults need no check, and to compile its schema takes a while.
        if self.is_bundled() && input.is_empty() && !schema.requires_any() {
            return input.merge(schema);
        }
        input.prepare(schema)
    }

    pub(crate) fn code_hash(&self) -> &str {
        &self.contents.code_hash
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.contents.bytes
    }

    /// What it takes in memory, beyond the binary itself.
    pub(crate) fn heap_bytes(&self) -> usize {
        if let Cow::Owned(bytes) = &self.contents.bytes {
            bytes.len()
        } else {
            0
        }
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.contents.manifest
    }

    pub(crate) fn world(&self) -> World {
        self.contents.world
    }

    /// Whether this is the bundled plugin of which a release shipped the build with this digest.
    pub(crate) fn succeeds(&self, digest: &str) -> bool {
        self.is_bundled() && bundled::was_released(self.name(), digest)
    }

    /// Whether these very bytes ship in the binary, or did in a release, wherever they were read
    /// from.
    pub(crate) fn is_bundled(&self) -> bool {
        self.contents.bundled
    }

    pub(crate) fn signed_by(mut self, key: String) -> Self {
        self.signers.push(key);
        self
    }

    pub(crate) fn is_signed_by(&self, key: &str) -> bool {
        self.signers.iter().any(|signer| signer == key)
    }

    /// `oci://REPOSITORY@DIGEST`, if it came from a registry.
    pub(crate) fn pinned_reference(&self) -> Option<&str> {
        if let Source::Registry { reference, .. } = &self.source {
            Some(reference)
        } else {
            None
        }
    }

    /// The argument that would load this plugin again.
    pub(crate) fn source(&self) -> &str {
        match &self.source {
            _ if self.is_bundled() => self.name(),
            Source::File(source)
            | Source::Registry {
                reference: source, ..
            } => source,
            Source::Bundled | Source::Memory => "",
        }
    }

    /// What stays the same from one version of a plugin to the next. A stranger's file cannot pass
    /// for a bundled plugin, or for one from a repository.
    pub(crate) fn identity(&self) -> String {
        match &self.source {
            _ if self.is_bundled() => format!("bundled:{}", self.name()),
            Source::Registry { repository, .. } => format!("oci://{repository}#{}", self.name()),
            _ => format!("file:{}", self.name()),
        }
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plugin({} {})", self.name(), self.digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_input_of_a_bundled_plugin_fares_as_if_it_were_checked() {
        let empty = input::Input::new();
        for (name, _) in bundled::ALL {
            let plugin = Plugin::bundled(name).unwrap();
            let full = |prepared: Result<input::Prepared>| prepared.ok().map(|it| it.full);
            let checked = empty.prepare(plugin.manifest().schema());
            assert_eq!(full(plugin.prepare(&empty)), full(checked), "{name}");
        }
    }
}
