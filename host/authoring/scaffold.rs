use crate::error::Result;
pub(crate) fn scaffold(_: &std::path::Path, _: super::Language) -> Result<()> {
    Ok(())
}
