//! Where the parts of a Python installation are, as far as its files tell.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use archives::ArchiveFormat;
use base::collections::Installation;
use base::config::paths::children;
use base::diagnostic::{Context, Diagnostic, Result};
use goblin::elf::{Elf, header};

use super::layer::Stamps;

pub struct Python {
    /// The folder that holds `bin` and `lib`.
    pub prefix: PathBuf,
    pub interpreter: PathBuf,
    pub standard_library: PathBuf,
    /// The folders of its packages.
    pub sites: Vec<PathBuf>,
    /// Where its shared libraries are looked for, after the folders that a binary names itself.
    pub library_folders: Vec<PathBuf>,
    /// As ELF numbers it.
    pub machine: u16,
    /// The words that install a package for it.
    pub installer: String,
    built_in_prefix: OnceLock<Option<PathBuf>>,
}

impl Python {
    pub fn of_controller(installation: &Installation) -> Result<Self> {
        let folders = installation.import_path.iter().filter(|folder| folder.is_dir());
        let standard_library = folders.clone().find(|folder| is_standard_library(folder));
        let name = installation.python.display();
        let standard_library =
            standard_library.ok_or_else(|| Diagnostic::new(format!("{name} has no library in a folder.")))?;
        let mut python = Self::around(standard_library, Some(&installation.python))?;
        python.sites = folders.filter(|it| *it != standard_library && !it.ends_with("lib-dynload")).cloned().collect();
        python.library_folders.extend(system_library_folders());
        python.installer = format!("{name} -m pip install");
        Ok(python)
    }

    /// A folder or an archive that the user has named. An archive is unpacked below `cache`.
    pub fn named(path: &Path, cache: &Path) -> Result<Self> {
        let root = if path.is_dir() { path.into() } else { unpacked(path, cache)? };
        // An archive may have a folder on top, and a whole system has its Python under usr.
        let tops = [root.clone()].into_iter().chain(children(&root));
        let prefixes = tops.flat_map(|top| [top.clone(), top.join("usr/local"), top.join("usr")]);
        let mut libraries =
            prefixes.flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")]).flat_map(|it| children(&it));
        let found = libraries.find(|folder| !folder.is_symlink() && is_standard_library(folder)).ok_or_else(|| {
            Diagnostic::new(format!("{} holds no Python.", path.display()))
                .hint("It must have bin/python3.N and lib/python3.N, as a conda environment does. A venv does not.")
        })?;
        let mut python = Self::around(&found, None)?;
        let prefix = &python.prefix;
        let local = prefix.join("local/lib").join(found.file_name().unwrap_or_default());
        let sites =
            [local.join("dist-packages"), found.join("site-packages"), prefix.join("lib/python3/dist-packages")];
        python.sites = sites.into_iter().filter(|folder| folder.is_dir()).collect();
        // conda keeps a C library in ARCH-conda-linux-gnu/sysroot.
        let sysroots = children(prefix).into_iter().map(|folder| folder.join("sysroot"));
        let above = prefix.ancestors().take_while(|folder| folder.starts_with(&root)).map(PathBuf::from);
        python.library_folders.extend(above.chain(sysroots).flat_map(|system| library_folders_below(&system)));
        python.library_folders.extend(system_library_folders());
        python.installer = format!("pip install --target {}", found.join("site-packages").display());
        Ok(python)
    }

    /// The interpreter of a venv is a link or a copy, so the one beside the standard library is taken if there is one.
    fn around(standard_library: &Path, program: Option<&Path>) -> Result<Self> {
        let prefix = standard_library.ancestors().nth(2).unwrap_or(standard_library).to_owned();
        let beside = prefix.join("bin").join(standard_library.file_name().unwrap_or_default());
        let interpreter = program.filter(|_| !beside.is_file()).unwrap_or(&beside).to_owned();
        let mut start = Vec::new();
        let read = File::open(&interpreter).and_then(|file| file.take(64).read_to_end(&mut start));
        read.context(|| format!("Could not read {}", interpreter.display()))?;
        let header = Elf::parse_header(&start);
        let header =
            header.map_err(|_| Diagnostic::new(format!("{} is no program for Linux.", interpreter.display())))?;
        Ok(Self {
            library_folders: vec![prefix.join("lib")],
            prefix,
            interpreter,
            standard_library: standard_library.into(),
            sites: Vec::new(),
            machine: header.e_machine,
            installer: String::new(),
            built_in_prefix: OnceLock::new(),
        })
    }

    /// Rust's name for it, which a runner gives for its host.
    pub fn architecture(&self) -> &'static str {
        match self.machine {
            header::EM_X86_64 => "x86_64",
            header::EM_AARCH64 => "aarch64",
            header::EM_386 => "x86",
            header::EM_ARM => "arm",
            header::EM_PPC64 => "powerpc64",
            header::EM_RISCV => "riscv64",
            header::EM_S390 => "s390x",
            _ => "an unknown architecture",
        }
    }

    /// Where it was when it was built or installed, which a folder that has been moved or packed no longer is.
    pub fn built_in_prefix(&self) -> Option<&PathBuf> {
        let stated_in = |file: PathBuf| {
            let text = fs::read_to_string(file).ok()?;
            let rest = text.split_once("'prefix': ").or_else(|| text.split_once("\"prefix\": "))?.1;
            rest.split(['\'', '"']).nth(1).map(PathBuf::from)
        };
        let is_data =
            |file: &PathBuf| file.file_name().is_some_and(|it| it.to_string_lossy().starts_with("_sysconfigdata__"));
        let find = || children(&self.standard_library).into_iter().filter(is_data).find_map(stated_in);
        self.built_in_prefix.get_or_init(find).as_ref()
    }

    /// Such as `3.12`.
    pub fn release(&self) -> String {
        let name = self.standard_library.file_name().unwrap_or_default().to_string_lossy();
        name.trim_matches(|letter: char| letter.is_alphabetic()).into()
    }

    /// Major, minor and micro.
    pub fn version(&self) -> Option<[u32; 3]> {
        let (release, library) = (self.release(), self.prefix.join(format!("lib/libpython{}.so.1.0", self.release())));
        // Only the interpreter or its shared library holds the last, among the constants near its start.
        let micro_in = |file: &PathBuf| {
            let mut bytes = Vec::new();
            File::open(file).ok()?.take(8 << 20).read_to_end(&mut bytes).ok()?;
            memchr::memmem::find_iter(&bytes, format!("{release}.").as_bytes()).find_map(|start| {
                let rest = bytes[start + release.len() + 1..].split(|byte| *byte == 0).next()?;
                str::from_utf8(rest).ok()?.parse::<u32>().ok()
            })
        };
        parse_version(&format!(
            "{release}.{}",
            [&self.interpreter, &library].into_iter().find_map(micro_in).unwrap_or(0)
        ))
    }

    /// That of the Python which this program is or stands for. `None` for a script, such as pyenv's.
    pub fn version_of(program: &Path) -> Option<[u32; 3]> {
        let venv = fs::read_to_string(program.parent()?.with_file_name("pyvenv.cfg")).unwrap_or_default();
        let stated = venv
            .lines()
            .filter(|line| line.starts_with("version"))
            .find_map(|line| parse_version(line.split_once('=')?.1));
        stated.or_else(|| {
            let real = program.canonicalize().ok()?;
            let (prefix, name) = (real.parent()?.parent()?, real.file_name()?);
            let library =
                ["lib", "lib64"].iter().map(|it| prefix.join(it).join(name)).find(|it| is_standard_library(it))?;
            Self::around(&library, None).ok()?.version()
        })
    }
}

fn parse_version(text: &str) -> Option<[u32; 3]> {
    let mut numbers = text.trim().split('.').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?, numbers.next()?.ok()?])
}

fn is_standard_library(folder: &Path) -> bool {
    folder.join("os.py").is_file() && folder.join("encodings").is_dir()
}

fn library_folders_below(root: &Path) -> Vec<PathBuf> {
    let plain = ["lib64", "usr/lib64", "lib", "usr/lib"].map(|folder| root.join(folder));
    let is_multiarch =
        |folder: &PathBuf| folder.file_name().is_some_and(|name| name.to_string_lossy().contains("-linux-"));
    let multiarch: Vec<_> = plain.iter().flat_map(|folder| children(folder)).filter(is_multiarch).collect();
    multiarch.into_iter().chain(plain).filter(|folder| folder.is_dir()).collect()
}

/// Where the controller's loader looks.
fn system_library_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = std::env::var_os("LD_LIBRARY_PATH").iter().flat_map(std::env::split_paths).collect();
    for file in children(Path::new("/etc/ld.so.conf.d")).into_iter().chain(["/etc/ld.so.conf".into()]) {
        folders.extend(fs::read_to_string(file).unwrap_or_default().lines().map(|line| line.trim().into()));
    }
    folders.retain(|folder| folder.is_absolute());
    [folders, library_folders_below(Path::new("/"))].concat()
}

fn unpacked(archive: &Path, cache: &Path) -> Result<PathBuf> {
    let folder = cache.join(format!("unpacked-{}", Stamps::of([archive]).digest()));
    let unpack = || {
        fs::create_dir_all(cache)?;
        let draft = tempfile::tempdir_in(cache)?;
        match ArchiveFormat::of(archive)? {
            ArchiveFormat::Zip => zip::ZipArchive::new(File::open(archive)?)?.extract(&draft)?,
            format => tar::Archive::new(format.decompress(archive, 1 << 30)?).unpack(&draft)?,
        }
        // Another run may have been quicker.
        fs::rename(&draft, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
    };
    if !folder.is_dir() {
        unpack().context(|| format!("Could not unpack {} into {}", archive.display(), cache.display()))?;
    }
    Ok(folder)
}
