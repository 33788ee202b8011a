//! Which images run, spelled out as container runtimes read them, and patterns over those.

use std::fmt;

use super::{Claim, Report, Unknown, field::Field, templates::Template};
use crate::{base::format::json::Fields, k8s::Target};

const DOCKER_HUB: &str = "docker.io";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Image {
    Reference {
        /// With its registry, such as `docker.io/library/nginx`.
        repository: String,
        tag: Option<String>,
        digest: Option<String>,
    },
    /// What a runtime would make of this text is not known, so only `*` allows it.
    Malformed(String),
}

impl Image {
    pub fn parse(text: &str) -> Self {
        match Parts::parse(text) {
            Some(parts) => {
                let implied = parts.digest.is_none().then_some("latest");
                Self::Reference {
                    repository: parts.repository,
                    tag: parts.tag.or(implied).map(Into::into),
                    digest: parts.digest.map(Into::into),
                }
            }
            None => Self::Malformed(text.into()),
        }
    }

    /// The narrowest pattern that allows it.
    pub fn pattern(&self) -> String {
        match self {
            Self::Reference { .. } => self.to_string(),
            Self::Malformed(_) => "*".into(),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reference {
                repository,
                tag,
                digest,
            } => {
                f.write_str(repository)?;
                if let Some(tag) = tag {
                    write!(f, ":{tag}")?;
                }
                if let Some(digest) = digest {
                    write!(f, "@{digest}")?;
                }
                Ok(())
            }
            Self::Malformed(text) => write!(f, "{text:?}"),
        }
    }
}

/// A well-formed reference, with the tag and the digest as written.
struct Parts<'a> {
    repository: String,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (named, digest) = match text.split_once('@') {
            Some((named, digest)) => (named, Some(digest)),
            None => (text, None),
        };
        // A colon before a slash is that of a port.
        let (name, tag) = match named.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (named, None),
        };
        let (registry, path) = split_registry(name)?;
        let is_valid = path.split('/').all(is_path_segment)
            && tag.is_none_or(|tag| is_made_of(tag, "._-"))
            && digest.is_none_or(|digest| digest.contains(':') && is_made_of(digest, ":+._-"));
        if !is_valid {
            return None;
        }
        let is_official = registry == DOCKER_HUB && !path.contains('/');
        let library = if is_official { "library/" } else { "" };
        Some(Self {
            repository: format!("{registry}/{library}{path}"),
            tag,
            digest,
        })
    }
}

/// The first segment is a registry only if it could not be a user's name on Docker Hub.
fn split_registry(name: &str) -> Option<(String, &str)> {
    let Some((first, path)) = name.split_once('/') else {
        return Some((DOCKER_HUB.into(), name));
    };
    let host = first.to_ascii_lowercase();
    if !first.contains(['.', ':']) && first != "localhost" && first == host {
        return Some((DOCKER_HUB.into(), name));
    }
    if host == "index.docker.io" {
        return Some((DOCKER_HUB.into(), path));
    }
    // In lower case, a host without a dot would read as such a user's name.
    let host = if first.contains(['.', ':']) {
        host
    } else {
        first.into()
    };
    is_made_of(&host, ".-:[]").then_some((host, path))
}

fn is_made_of(text: &str, signs: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || signs.contains(character);
    !text.is_empty() && text.chars().all(is_allowed)
}

fn is_path_segment(segment: &str) -> bool {
    is_made_of(segment, "._-")
        && segment.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !segment.contains(|character: char| character.is_ascii_uppercase())
}

/// An entry of a ceiling's `images`.
#[derive(Debug)]
pub(crate) enum ImagePattern {
    Any,
    /// Every repository that starts with this, which reaches past the end of a registry's name.
    Under(String),
    /// Any tag or digest of a repository.
    Repository(String),
    Tag {
        repository: String,
        tag: String,
    },
    TagPrefix {
        repository: String,
        prefix: String,
    },
    Digest {
        repository: String,
        digest: String,
    },
}

impl ImagePattern {
    /// Refuses a pattern that a look-alike would fit, such as `ghcr.io/acme*`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let pattern = match text.strip_suffix('*') {
            Some("") => Some(Self::Any),
            Some(prefix) => Self::from_prefix(prefix),
            None => Self::from_reference(text),
        };
        pattern.ok_or_else(|| {
            format!(
                "{text:?} is not an image, nor a pattern that stops at a registry or an owner; \
                 write it like \"example.com/team/*\" or \"example.com/team/app:1.*\""
            )
        })
    }

    fn from_reference(text: &str) -> Option<Self> {
        let Parts {
            repository,
            tag,
            digest,
        } = Parts::parse(text)?;
        Some(match (tag, digest) {
            (_, Some(digest)) => Self::Digest {
                repository,
                digest: digest.into(),
            },
            (Some(tag), None) => Self::Tag {
                repository,
                tag: tag.into(),
            },
            (None, None) => Self::Repository(repository),
        })
    }

    fn from_prefix(prefix: &str) -> Option<Self> {
        // With a letter in place of the star, the text must be a reference.
        let sample = format!("{prefix}x");
        let Parts {
            repository,
            tag,
            digest,
        } = Parts::parse(&sample)?;
        if digest.is_some() {
            return None;
        }
        match tag.and_then(|tag| tag.strip_suffix('x')) {
            Some("") => Some(Self::Repository(repository)),
            Some(start) => Some(Self::TagPrefix {
                repository,
                prefix: start.into(),
            }),
            None => {
                let (registry, path) = split_registry(prefix)?;
                let is_past_owner = path.is_empty() || path.contains('/');
                is_past_owner.then(|| Self::Under(format!("{registry}/{path}")))
            }
        }
    }

    pub fn allows(&self, image: &Image) -> bool {
        let Image::Reference {
            repository: name,
            tag,
            digest,
        } = image
        else {
            return matches!(self, Self::Any);
        };
        // Beside a digest the tag is only a remark: the runtime pulls by the digest.
        let pulled_tag = tag.as_deref().filter(|_| digest.is_none());
        match self {
            Self::Any => true,
            Self::Under(prefix) => name.starts_with(prefix),
            Self::Repository(repository) => name == repository,
            Self::Tag { repository, tag } => name == repository && pulled_tag == Some(tag),
            Self::TagPrefix { repository, prefix } => {
                name == repository && pulled_tag.is_some_and(|tag| tag.starts_with(prefix))
            }
            Self::Digest {
                repository,
                digest: wanted,
            } => name == repository && digest.as_ref() == Some(wanted),
        }
    }
}

pub(super) fn judge(template: &Template<'_>, report: &mut Report) {
    for container in &template.containers {
        add(&container.get("image"), report);
    }
    for volume in template.spec.list("volumes") {
        add(&volume.at(&["image", "reference"]), report);
    }
}

/// The images that OpenShift runs for a workload beyond those in its template.
pub(super) fn judge_openshift(target: &Target, root: &Field<'_>, report: &mut Report) {
    if super::templates::template_path(target).is_none() {
        return;
    }
    let triggers = root.at(&["metadata", "annotations", "image.openshift.io/triggers"]);
    if !triggers.text().is_empty() {
        report.add(&triggers.path, Claim::Unknown(Unknown::Image));
    }
    if target.kind != "DeploymentConfig" {
        return;
    }
    add(
        &root.at(&["spec", "strategy", "customParams", "image"]),
        report,
    );
    for trigger in root.get("spec").list("triggers") {
        if trigger.value.text("type") == "ImageChange" {
            report.add(&trigger.path, Claim::Unknown(Unknown::Image));
        }
    }
}

fn add(field: &Field<'_>, report: &mut Report) {
    // A blank is left for a trigger or an operator to fill in.
    if !field.text().trim().is_empty() {
        report.add(&field.path, Claim::Image(Image::parse(field.text())));
    }
}
