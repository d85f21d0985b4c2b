//! New contents for a file that exists, which keeps its owner, mode, links and attributes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

pub fn replace(path: &Path, contents: &mut (impl Read + Seek)) -> io::Result<()> {
    // Renaming over a file does not check that it is writable, so that is checked here.
    let mut file = File::options().write(true).open(path)?;
    #[cfg(target_os = "linux")]
    if by_twin(path, &file, contents).is_ok() {
        return Ok(());
    }
    in_place(&mut file, contents)
}

/// The better way: no reader sees half of it, and a shell that is running the file goes on with the old text.
#[cfg(target_os = "linux")]
fn by_twin(path: &Path, file: &File, contents: &mut (impl Read + Seek)) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    use xattr::FileExt;

    let (path, metadata) = (path.canonicalize()?, file.metadata()?);
    let folder = path.parent().filter(|_| metadata.nlink() == 1).ok_or(io::ErrorKind::TooManyLinks)?;
    let mut twin = tempfile::NamedTempFile::new_in(folder)?;
    contents.rewind()?;
    io::copy(contents, &mut twin)?;
    let new = twin.as_file();
    fchown(new, Some(metadata.uid()), Some(metadata.gid()))?;
    new.set_permissions(metadata.permissions())?;
    let names = |file: &File| file.list_xattr().into_iter().flatten().collect::<Vec<_>>();
    for name in names(file).into_iter().chain(names(new)) {
        match file.get_xattr(&name)? {
            value if value == new.get_xattr(&name)? => {}
            Some(value) => new.set_xattr(&name, &value)?,
            None => new.remove_xattr(&name)?,
        }
    }
    new.sync_all()?;
    twin.persist(path).map(drop).map_err(|error| error.error)
}

/// For a file that is linked, mounted or someone else's, and for a full disk.
fn in_place(file: &mut File, contents: &mut (impl Read + Seek)) -> io::Result<()> {
    let metadata = file.metadata()?;
    let length = contents.seek(SeekFrom::End(0))?;
    let shared = length.min(metadata.len());
    // What needs room goes first, so that a full disk leaves the old text whole.
    file.seek(SeekFrom::Start(shared))?;
    contents.seek(SeekFrom::Start(shared))?;
    if let Err(error) = io::copy(contents, file).and_then(|_| file.sync_all()) {
        let _ = file.set_len(metadata.len());
        return Err(error);
    }
    file.rewind()?;
    contents.rewind()?;
    io::copy(&mut contents.take(shared), file)?;
    file.set_len(length)?;
    // Writing clears the set-id bits.
    if file.metadata()?.permissions() != metadata.permissions() {
        let _ = file.set_permissions(metadata.permissions());
    }
    file.sync_all()
}
