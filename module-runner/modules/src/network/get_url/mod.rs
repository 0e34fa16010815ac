mod checksum;

use std::io::Write;
use std::time::Instant;

use checksum::{Hasher, find_in_list};
use http_client::{HttpOptions, HttpRequest, HttpResponse, Url};
use sdk::prelude::*;
use sdk::target::digest::{Algorithm, ParallelHasher};

module! {
    /// Download a file to a host over HTTP, HTTPS or FTP
    ///
    /// The host makes the request, and needs no curl. If `dest` exists, the server is asked only for something newer;
    /// with a `checksum` that matches, it is not asked at all. Check mode sends a HEAD request.
    name: "get_url",
    params: Params,
    run: run,
    pack: Http,
    features: [PartialCheck],
    returns: {
        /// The file.
        dest: str,
        /// The SHA-1 of what was downloaded.
        checksum_src: str,
        /// The SHA-1 of what was there before.
        checksum_dest: str,
        /// The MD5 of what was downloaded.
        md5sum: str,
        /// The HTTP status.
        status_code: int,
        /// The seconds that it took.
        elapsed: int,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Download a release and check it
  get_url:
    url: https://example.com/tool-1.4.tar.gz
    dest: /opt/tool-1.4.tar.gz
    checksum: sha256:https://example.com/SHA256SUMS
",
}

params! {
    Params {
        /// An `http`, `https`, `ftp` or `file` URL.
        url: String,
        /// The file to write. In a folder, the server names the file, and it is downloaded every time.
        dest: Path,
        /// `ALGORITHM:DIGEST` that the file must have. In place of the digest there may be the URL of a list of them.
        checksum: String = "",
        /// Download even if the file is there and is as new as the server's. It is replaced only if it differs.
        force: bool = false,
        /// Before replacing the file, keep the old one beside it, with the time in its name.
        backup: bool = false,
        /// More headers for the request.
        headers: Option<JsonMap>,
        /// The seconds to wait for the server at any one point.
        timeout: i64 = 10,
        /// A folder to download into first, instead of the one that `dest` is in.
        tmp_dest: Option<Path>,
        /// The user for basic or digest authentication.
        url_username["username"]: Option<String>,
        /// That user's password.
        url_password["password"]: Option<Secret>,
    }
    include { http: HttpOptions, attributes: FileAttributes }
}

impl Params {
    fn request(&self) -> HttpRequest<'_> {
        HttpRequest::get(&self.http, self.timeout, self.headers.as_ref())
            .log_in(self.url_username.as_deref(), self.url_password.as_deref())
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let mut result = fields! { checksum_dest: (), checksum_src: (), dest: params.dest, elapsed: 0, url: params.url };
    let mut expected =
        expected_checksum(&params, target).map_err(|failure| failure.parameter("checksum").with(result.clone()))?;
    let present = target.stat(&params.dest)?.filter(|stat| !stat.is_dir());
    if let (Some(_), Some((hasher, digest)), false) = (present, &mut expected, params.force)
        && digest_of(target, &params.dest, hasher)? == *digest
    {
        let changed = target.apply(step::Attributes(&params.dest, &params.attributes))?;
        result.extend(fields! { msg: if changed { "file already exists but file attributes changed" } else { "file already exists" } });
        return Ok(result);
    }
    if let Some(folder) = params.tmp_dest.as_ref().filter(|folder| !target.is_dir(folder)) {
        let problem =
            if target.exists(folder) { "is a file but should be a directory" } else { "directory does not exist" };
        return Err(failure!("{folder} {problem}.").parameter("tmp_dest").with(fields! { elapsed: 0 }));
    }

    let started = Instant::now();
    let mut request = params
        .request()
        .refresh(params.force || (present.is_some() && expected.is_some()), present.map(|stat| stat.modified));
    request.method = if target.check_mode() { "HEAD" } else { "GET" };
    let mut response = fetch(request, &params.url, &params, target)?;
    if response.status == 304 {
        target.apply(step::Attributes(&params.dest, &params.attributes))?;
        return Ok(
            fields! { url: params.url, dest: params.dest, msg: response.message(), status_code: 304, elapsed: started.elapsed().as_secs() },
        );
    }
    let dest =
        if target.is_dir(&params.dest) { join(&params.dest, &response.file_name()) } else { params.dest.to_string() };
    if !target.check_mode() {
        check_destination(target, &dest).map_err(|failure| failure.parameter("dest").with(result.clone()))?;
    }
    let before = if target.is_file(&dest) { Some(target.sha1(&dest)?) } else { None };
    result.extend(fields! { dest: dest, checksum_dest: before, msg: response.message() });
    if target.check_mode() {
        // Set by hand: check mode downloads nothing, so there is no content to compare or to give to a step.
        target.report_change("a download");
        return Ok(result);
    }

    let place = params.tmp_dest.as_ref().map_or_else(|| dest.clone(), |folder| join(folder, basename(&dest)));
    let mut staged = target.stage(&place, params.attributes.unsafe_writes)?;
    let (mut hashers, mut received) = ([Algorithm::Sha1, Algorithm::Md5].map(ParallelHasher::new), 0);
    let read = response.read_with(target, |chunk| {
        received += chunk.len() as u64;
        hashers.iter_mut().for_each(|hasher| hasher.update(chunk));
        expected.iter_mut().try_for_each(|(hasher, _)| hasher.write_all(chunk))?;
        staged.write_all(chunk)
    });
    let elapsed = fields! { elapsed: started.elapsed().as_secs() };
    read.map_err(|failure| cut_short(failure, &response, received).with(elapsed.clone()))?;
    let [sha1, md5] = hashers.map(ParallelHasher::finish);
    result.extend(fields! { checksum_src: sha1, src: place }.into_iter().chain(elapsed));
    let digests = expected.map(|(mut hasher, digest)| (digest, hasher.finish()));
    if let Some((digest, actual)) = digests.filter(|(digest, actual)| digest != actual) {
        return Err(failure!("The checksum for {dest} did not match {digest}; it was {actual}.")
            .parameter("checksum")
            .with(result));
    }
    if before == Some(sha1) {
        target.apply(step::Attributes(&dest, &params.attributes))?;
    } else {
        let write = step::Write::new(&dest, step::Content::Staged(staged), &params.attributes);
        result.extend(target.apply(write.backup(params.backup))?.backup_field());
    }
    result.extend(fields! { md5sum: md5, status_code: Some(response.status).filter(|status| *status != 0) });
    Ok(result)
}

fn digest_of(target: &Target, path: &str, hasher: &mut Hasher) -> Result<String> {
    target.try_read_into(path, hasher).map_err(|error| Failure::io("read", path, &error))?;
    Ok(hasher.finish())
}

fn check_destination(target: &Target, dest: &str) -> Result<()> {
    let place = if target.exists(dest) { dest } else { parent(dest) };
    if target.stat(place)?.is_none() {
        bail!("Destination {place} does not exist");
    }
    match target.access(place)? {
        [_, false, _] => bail!("Destination {place} is not writable"),
        [false, ..] if place == dest => bail!("Destination {place} is not readable"),
        _ => Ok(()),
    }
}

/// Ansible's words for a download that did not end well.
fn cut_short(failure: Failure, response: &HttpResponse, received: u64) -> Failure {
    let announced = response.headers.get("content-length").and_then(|length| length.trim().parse::<u64>().ok());
    let message = match announced.filter(|length| *length > received) {
        Some(length) if failure.message().starts_with("IncompleteRead") => {
            let left = length - received;
            format!(
                "Incomplete read, (rsp.length={left}, cl={length}, st.st_size={received}) failed to read remaining {left} bytes"
            )
        }
        _ => format!("failed to create temporary content file: {}", failure.message()),
    };
    failure.reworded(message)
}

fn fetch(request: HttpRequest, url: &str, params: &Params, target: &Target) -> Result<HttpResponse> {
    let (started, answer) = (Instant::now(), request.send(target, url));
    let context = fields! { url: url, dest: params.dest, elapsed: started.elapsed().as_secs() };
    match answer {
        Ok(response) if matches!(response.status, 0 | 200 | 304) => Ok(response),
        Ok(response) => Err(Failure::new("Request failed")
            .hint(format!("{url} answered: {}", response.message()))
            .with(fields! { status_code: response.status, response: response.message() })
            .with(context)),
        Err(error) => Err(Failure::from(error).with(context)),
    }
}

fn expected_checksum(params: &Params, target: &Target) -> Result<Option<(Hasher, String)>> {
    if params.checksum.is_empty() {
        return Ok(None);
    }
    let Some((name, digest)) = params.checksum.split_once(':') else {
        bail!("The checksum parameter has to be in format <algorithm>:<checksum>");
    };
    let hasher = Hasher::named(name, &params.dest)?;
    let mut digest = digest.to_owned();
    if Url::parse(&digest).is_some() {
        let list = fetch(params.request(), &digest, params, target)?.read_all(target)?;
        let file = Url::parse(&params.url).map(|url| basename(url.path()).to_owned()).unwrap_or_default();
        let found = find_in_list(&String::from_utf8_lossy(&list), &file, hasher.digits()).map(str::to_owned);
        digest = found.ok_or_else(|| failure!("Unable to find a checksum for file '{file}' in '{digest}'"))?;
    }
    digest.retain(char::is_alphanumeric);
    if digest.is_empty() || !digest.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        bail!("The checksum format is invalid");
    }
    Ok(Some((hasher, digest.to_lowercase())))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::shared::test_server::serve;

    #[test]
    fn a_download_converges_and_a_bad_one_replaces_nothing() {
        let site = serve(|request| match request.split(' ').nth(1) {
            Some("/cut") => "200 OK\r\nContent-Length: 9\r\n\r\nnew".into(),
            Some("/away") => "302 Found\r\nLocation: file:///etc/hostname\r\n\r\n".into(),
            _ => "200 OK\r\nContent-Disposition: attachment; filename=\"../f\"\r\n\r\nbody".into(),
        });
        let (host, checksum) = (crate::test_host(), format!("md5:{}", Algorithm::Md5.of(b"body")));
        host.converge("get_url", json!({"url": site, "dest": "f", "checksum": checksum, "use_proxy": false}));
        for (path, checksum, message) in
            [("/cut", "", "Incomplete read"), ("/away", "", "Request failed"), ("/", "md5:00", "did not match 00")]
        {
            let args = json!({"url": format!("{site}{path}"), "dest": "f", "checksum": checksum, "use_proxy": false});
            host.refuses("get_url", args).saying(message);
        }
        assert_eq!(
            host.write("d/x", "").run("get_url", json!({"url": site, "dest": "d", "use_proxy": false}))["dest"],
            "d/f"
        );
    }
}
