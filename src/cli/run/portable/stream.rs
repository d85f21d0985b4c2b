//! Our own standard streams, as files.

use std::fs::File;
use std::io;

#[derive(PartialEq)]
pub enum Kind {
    File,
    /// The console, or NUL.
    Device,
    Pipe,
}

#[cfg(windows)]
pub fn as_file(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

#[cfg(unix)]
pub fn as_file(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Windows lets a pipe be sought in, and calls it a file in its metadata, so neither can tell.
#[cfg(windows)]
pub fn kind(file: &File) -> Kind {
    match winapi_util::file::typ(file) {
        Ok(kind) if kind.is_disk() => Kind::File,
        Ok(kind) if kind.is_char() => Kind::Device,
        _ => Kind::Pipe,
    }
}

#[cfg(unix)]
pub fn kind(file: &File) -> Kind {
    match file.metadata().map(|own| own.file_type()) {
        Ok(kind) if kind.is_file() => Kind::File,
        Ok(kind) if std::os::unix::fs::FileTypeExt::is_char_device(&kind) => Kind::Device,
        _ => Kind::Pipe,
    }
}
