//! Loads the chart from the files that the host hands over.

use std::rc::Rc;

use helm_chart::{Chart, Configured, Form, Tree};
use kubehost_sdk::{files, prelude::*};

use crate::{Settings, chart_error, values};

/// The host adds this file to a chart that came as an archive.
const PACKAGED_MARK: &str = ".helmpackaged";

struct Handed(Vec<String>);

impl Tree for Handed {
    fn paths(&self) -> Vec<String> {
        self.0.clone()
    }

    fn read(&self, path: &str) -> helm_chart::Result<Vec<u8>> {
        files::read(path).map_err(|error| helm_chart::Error::new(error.message))
    }
}

/// The chart, with the user's values checked and laid over its own.
pub fn load(settings: &Settings) -> Result<Configured> {
    let mut form = Form::Folder;
    let mut paths = Vec::new();
    for file in files::entries() {
        if file.path == PACKAGED_MARK {
            form = Form::Package;
        } else {
            paths.push(file.path);
        }
    }
    let chart = Chart::load(Rc::new(Handed(paths)), form).map_err(chart_error)?;
    if chart.metadata.is_deprecated {
        report::warn(format!("the chart {} is deprecated", chart.metadata.name));
    }
    let configured = chart.configure(values::of(settings)).map_err(chart_error)?;
    for unchecked in configured.check_values().map_err(chart_error)? {
        report::warn(unchecked);
    }
    Ok(configured)
}
