//! Programs and shared libraries: what each needs, and what of it need not travel.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base::diagnostic::Result;
use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use protocol::LentPython;

use super::layer::Draft;
use super::python::Python;

pub const LIBC: &str = "libc.so.6";
/// The rest of glibc. Its parts work only with a loader of their own version.
pub const GLIBC: &str = "libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 libresolv.so.2 libanl.so.1 libnsl.so.1 \
    libnss_files.so.2 libnss_dns.so.2";

/// Nobody can make a folder there.
const NOWHERE: &[u8] = b"/proc/";

pub fn is_binary(content: &[u8]) -> bool {
    content.starts_with(b"\x7fELF")
}

/// Adds a binary with the libraries that it needs, except the C library. One that is not found is left to the host.
pub fn add_with_libraries(python: &Python, source: &Path, destination: PathBuf, draft: &mut Draft) -> Result<()> {
    let content = draft.read(source)?;
    let Ok(elf) = Elf::parse(&content) else {
        draft.add(destination, content, true);
        return Ok(());
    };
    let origin = source.canonicalize()?.parent().unwrap_or(source).to_string_lossy().into_owned();
    let named = elf.rpaths.iter().chain(&elf.runpaths).flat_map(|paths| paths.split(':'));
    let own_folders: Vec<PathBuf> =
        named.map(|it| it.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()).collect();
    draft.add(destination, for_host(python, &content), true);
    let is_of_libc =
        |name: &str| name.starts_with("ld-") || name.starts_with("libc.") || GLIBC.split(' ').any(|part| part == name);
    for name in elf.libraries.iter().filter(|name| !is_of_libc(name) && !name.contains('/')) {
        let destination = Path::new(LentPython::LIBRARIES).join(name);
        if let Some(library) = find_library(python, name, &own_folders).filter(|_| !draft.has(&destination)) {
            add_with_libraries(python, &library, destination, draft)?;
        }
    }
    Ok(())
}

pub fn find_library(python: &Python, name: &str, own_folders: &[PathBuf]) -> Option<PathBuf> {
    let fits = |path: &PathBuf| {
        let mut start = [0; 64];
        let is_read = File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
        is_read && Elf::parse_header(&start).is_ok_and(|header| header.e_machine == python.machine)
    };
    own_folders.iter().chain(&python.library_folders).map(|folder| folder.join(name)).find(fits)
}

/// A binary with only what is loaded, which leaves out its symbols and debug data, and without the controller's paths.
pub fn for_host(python: &Python, content: &[u8]) -> Vec<u8> {
    let mut kept = loaded_part(content).unwrap_or_else(|| content.into());
    // It would look in these for libraries and for OpenSSL's settings, and on a host any user might own them.
    let elf = Elf::parse(content).ok();
    let named = elf.iter().flat_map(|elf| elf.rpaths.iter().chain(&elf.runpaths)).flat_map(|paths| paths.split(':'));
    let built_in = python.built_in_prefix();
    let is_system = |folder: &&Path| ["/usr", "/lib", "/lib64"].iter().any(|system| folder.starts_with(system));
    let folders = [&python.prefix].into_iter().chain(built_in).map(PathBuf::as_path).chain(named.map(Path::new));
    for folder in folders.filter(|it| it.is_absolute() && !is_system(it)).map(|it| it.as_os_str().as_bytes()) {
        for start in Vec::from_iter(memchr::memmem::find_iter(&kept, folder).filter(|_| folder.len() > NOWHERE.len())) {
            kept[start..start + folder.len()].fill(b'_');
            kept[start..][..NOWHERE.len()].copy_from_slice(NOWHERE);
        }
    }
    kept
}

fn loaded_part(content: &[u8]) -> Option<Vec<u8>> {
    let elf = Elf::parse(content).ok()?;
    let header = &elf.header;
    let table = header.e_phoff as usize
        ..header.e_phoff as usize + usize::from(header.e_phnum) * usize::from(header.e_phentsize);
    let segments = elf.program_headers.iter().filter(|it| it.p_type == PT_LOAD).map(|it| it.file_range());
    let ranges: Vec<_> = segments.chain([0..header.e_ehsize.into(), table]).collect();
    let mut kept = vec![0; ranges.iter().map(|range| range.end).max().filter(|end| *end <= content.len())?];
    for range in ranges {
        kept[range.clone()].copy_from_slice(&content[range]);
    }
    Some(kept)
}
