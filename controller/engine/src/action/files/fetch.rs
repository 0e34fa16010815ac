//! `fetch`: streams a host's file into a temporary file on the controller, and renames that into place.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use action_params::fetch::Params;
use base::config::paths;
use base::diagnostic::{Context, Result};
use base::value::{Map, Value};
use protocol::{ActionData, Want};
use pycompat::path::{basename, join, normpath};
use sdk::target::digest::Sha1AndMd5;
use sdk::target::{os_path, path_text};
use tempfile::NamedTempFile;
use transport::session::DataSink;

use super::refuse;
use crate::action::prepared::{Answered, Sender, result_of};
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("fetch", prepare);

const PRIVATE: u32 = 0o600;

/// The umask, read from the mode of a new file. Asking for it means setting it for a moment, which other threads would
/// notice.
static UMASK: LazyLock<u32> = LazyLock::new(|| {
    let probe = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile();
    probe.and_then(|probe| probe.as_file().metadata()).map_or(0o077, |probe| !probe.permissions().mode() & 0o777)
});

fn prepare(task: &HostTask) -> Result<Prepared> {
    if task.check {
        let skipped = Map::new().with("skipped", true).with("msg", "check mode not (yet) supported for this module");
        return Ok(Prepared::Done(skipped));
    }
    if !task.is_given("src") || !task.is_given("dest") {
        return refuse("src", "src and dest are required");
    }
    for (option, noun) in [("src", "source"), ("dest", "dest")] {
        if !matches!(task.args.get(option), Some(Value::Str(_) | Value::Vaulted(_))) {
            return refuse(option, format!("Invalid type supplied for {noun} option, it must be a string"));
        }
    }
    let args = task.known_arguments::<Params>();
    Ok(match sdk::params::parse::<Params>(task.invoked_as, args.to_json()?) {
        Ok(params) => Prepared::dialogue(move |task, sender| fetch(&params, &args, task, sender)),
        Err(failure) => Prepared::Done(super::failed(failure)),
    })
}

fn fetch(params: &Params, args: &Map, task: &HostTask, sender: &Sender) -> Answered {
    let ask = |want: Want, on_data: Option<DataSink>| -> Answered {
        let mut call = task.call(task.module, args)?.with_sinks(on_data, None);
        call.request.action_data = ActionData::Fetch(want);
        Ok(result_of(sender.sessions.call(task.endpoint, call)?))
    };
    let mut source = params.src.clone();
    if source.starts_with('~') {
        let answer = ask(Want::Nothing, None)?;
        let Some(expanded) = answer.get("source").and_then(Value::as_str) else { return Ok(answer) };
        source = expanded.into();
    }
    let dest = match destination(task, params, &source) {
        Ok(dest) => dest,
        Err(error) => return Ok(super::refuse_with("dest", &error)),
    };
    let (path, failed) = (os_path(&dest), || format!("Unable to write '{dest}'"));
    let present = checksums(&path).ok();

    let (mut staged, mut received) = (None, Sha1AndMd5::default());
    let mut store = |chunk: &[u8]| {
        received.write_all(chunk)?;
        match &mut staged {
            Some(file) => NamedTempFile::write_all(file, chunk),
            None => staged.insert(stage(&path)?).write_all(chunk),
        }
    };
    let answer = ask(Want::Unless(present.as_ref().map(|[sha1, _]| sha1.clone())), Some(&mut store))?;
    if answer.flag("failed") {
        return Ok(answer);
    }
    let Some(remote) = answer.get("checksum").and_then(Value::as_str) else { return Ok(answer) };
    let before = path.metadata().ok().map(|metadata| metadata.permissions().mode() & 0o7777);
    let mode = mode_of_copy(params, &answer, before).map_err(|failure| task.diagnose(failure))?;
    let result = Map::new().with("dest", dest.as_str()).with("file", source);
    if let Some([sha1, md5]) = present.filter(|[sha1, _]| sha1 == remote) {
        let changes_mode = before != Some(mode);
        if changes_mode {
            fs::set_permissions(&path, Permissions::from_mode(mode)).context(failed)?;
        }
        return Ok(result.with("changed", changes_mode).with("md5sum", md5).with("checksum", sha1));
    }

    let staged = staged.map_or_else(|| stage(&path), Ok).context(failed)?;
    let [sha1, md5] = received.finish();
    let result = result
        .with("md5sum", md5)
        .with("remote_md5sum", Value::None)
        .with("remote_checksum", remote)
        .with("checksum", sha1.as_str());
    if params.validate_checksum && sha1 != remote {
        return Ok(result.with("failed", true).with("msg", "checksum mismatch"));
    }
    staged.as_file().set_permissions(Permissions::from_mode(mode)).context(failed)?;
    staged.persist(path.canonicalize().unwrap_or(path)).map_err(|error| error.error).context(failed)?;
    Ok(result.with("changed", true))
}

/// The permissions of the file that `answer` is about, as far as it tells them.
fn mode_on_host(answer: &Map) -> u32 {
    answer.get("permissions").and_then(Value::to_int).map_or(PRIVATE, |bits| bits as u32)
}

/// For the copy of that file, if nothing else is asked for. `before` are the permissions of an earlier copy.
pub(in crate::action) fn default_mode(answer: &Map, before: Option<u32>) -> u32 {
    let usual = before.unwrap_or(0o666 & !*UMASK);
    // The host's groups mean nothing here, so what only a group may read is private too.
    let is_public = |mode: u32| mode & 0o004 != 0;
    let is_exposed = !is_public(mode_on_host(answer)) && before.is_none_or(is_public);
    if is_exposed { usual & PRIVATE } else { usual }
}

fn mode_of_copy(params: &Params, answer: &Map, before: Option<u32>) -> sdk::Result<u32> {
    let default = default_mode(answer, before);
    match &params.mode {
        None => Ok(default),
        // A host must not be able to leave a setuid program here.
        Some(mode) if mode.is_preserve() => Ok(mode_on_host(answer) & 0o777),
        Some(mode) => mode.resolve(default, false, *UMASK),
    }
}

fn destination(task: &HostTask, params: &Params, source: &str) -> Result<String> {
    let playbook_folder = task.variable("playbook_dir")?.map_or_else(|| ".".into(), |folder| folder.to_string());
    let base = path_text(paths::absolute(&Path::new(&playbook_folder).join(paths::expand_home(&params.dest))));
    let below = match params.flat {
        true if params.dest.ends_with('/') => basename(source).to_owned(),
        true if Path::new(&base).is_dir() => {
            let message =
                "dest is an existing directory, use a trailing slash if you want to fetch src into that directory";
            return Err(task.refuse("dest", message));
        }
        true => return Ok(normpath(&base)),
        false => format!("{}/{source}", task.host),
    };
    // The source's name may have come from the host, which must not be able to choose where the file lands.
    inside(&base, &below).ok_or_else(|| {
        task.refuse(
            "src",
            format!("Detected directory traversal, expected to be contained in '{base}' but got '{below}'"),
        )
    })
}

fn inside(base: &str, below: &str) -> Option<String> {
    let base = join(&normpath(base), "");
    Some(normpath(&format!("{base}{below}"))).filter(|path| path.starts_with(&base))
}

fn stage(path: &Path) -> io::Result<NamedTempFile> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(folder)?;
    // It is private until it is complete.
    tempfile::Builder::new().prefix(".errand_tmp").tempfile_in(folder)
}

/// SHA-1, then MD5.
fn checksums(path: &Path) -> io::Result<[String; 2]> {
    let mut both = Sha1AndMd5::default();
    io::copy(&mut io::BufReader::with_capacity(protocol::CHUNK_SIZE, File::open(path)?), &mut both)?;
    Ok(both.finish())
}

#[cfg(test)]
mod tests {
    use super::inside;

    #[test]
    fn a_source_cannot_lead_out_of_the_destination() {
        assert_eq!(inside("/saved/", "web//etc/../etc/motd").unwrap(), "/saved/web/etc/motd");
        for below in ["web/../../etc/motd", "..", "", "../saved-too/x"] {
            assert_eq!(inside("/saved", below), None);
        }
    }
}
