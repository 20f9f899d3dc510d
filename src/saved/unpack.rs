//! The files inside one input: itself, what it holds under gzip, or the members of a tar archive.

use std::{
    io::{self, Read},
    path::Path,
};

use flate2::read::MultiGzDecoder;

use crate::{input::InputError, limits::EXPLAIN_BYTES};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const TAR_MAGIC: std::ops::Range<usize> = 257..262;

/// Whether a file in a directory or an archive may hold saved objects.
pub fn is_manifest(path: &Path) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|ending| name.strip_suffix(".gz").unwrap_or(&name).ends_with(ending))
}

pub fn is_archive(path: &Path) -> bool {
    [".tar", ".tar.gz", ".tgz"].iter().any(|ending| {
        path.to_string_lossy()
            .to_ascii_lowercase()
            .ends_with(ending)
    })
}

/// Hands each file's content to `each`, with its path if it is a member of an archive.
pub fn unpack(bytes: &[u8], mut each: impl FnMut(Option<&Path>, &[u8])) -> Result<(), InputError> {
    let mut start = Vec::new();
    let mut budget = EXPLAIN_BYTES as u64;
    reader(bytes)
        .take(TAR_MAGIC.end as u64)
        .read_to_end(&mut start)?;
    if start.get(TAR_MAGIC) != Some(b"ustar") {
        return gunzip(bytes, &mut budget, |content| each(None, content));
    }
    let mut archive = tar::Archive::new(reader(bytes));
    for entry in archive.entries()? {
        let mut entry = entry?;
        // The header gives the size, so a member that is too large is refused before it is unpacked.
        spend(&mut budget, entry.size().saturating_add(512))?;
        let path = entry.path()?.into_owned();
        if entry.header().entry_type().is_file() && is_manifest(&path) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            gunzip(&content, &mut budget, |content| each(Some(&path), content))?;
        }
    }
    Ok(())
}

fn reader(bytes: &[u8]) -> Box<dyn Read + '_> {
    if bytes.starts_with(GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(bytes).take(EXPLAIN_BYTES as u64 + 1))
    } else {
        Box::new(bytes)
    }
}

fn gunzip(
    bytes: &[u8],
    budget: &mut u64,
    use_content: impl FnOnce(&[u8]),
) -> Result<(), InputError> {
    if !bytes.starts_with(GZIP_MAGIC) {
        use_content(bytes);
        return Ok(());
    }
    // Counting first keeps a file that unpacks past the limit out of memory.
    let size = io::copy(&mut reader(bytes), &mut io::sink())?;
    spend(budget, size)?;
    let mut content = Vec::with_capacity(size as usize);
    reader(bytes).read_to_end(&mut content)?;
    use_content(&content);
    Ok(())
}

fn spend(budget: &mut u64, bytes: u64) -> Result<(), InputError> {
    *budget = budget
        .checked_sub(bytes)
        .ok_or(InputError::UnpacksTooLarge(EXPLAIN_BYTES))?;
    Ok(())
}
