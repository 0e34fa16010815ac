//! The parameters of `uri`.

use http_client::{HttpOptions, Redirects};
use sdk::prelude::*;

/// The wire has no integers beyond 64 bits. In `json` the module writes each as a space and its digits, and lists those
/// texts under this key, for the action to turn back.
pub const LONG_INTEGERS: &str = "_long_integers";

choices! { Format { Form = "form-urlencoded", Json = "json", Raw = "raw", Multipart = "form-multipart" } }

params! {
    Params {
        /// An `http` or `https` URL.
        url: String,
        /// The HTTP method.
        method: String = "GET",
        /// The request's body. Unless it is a string, `body_format` says how it is encoded.
        body: Option<Json>,
        /// How `body` is encoded, which also sets `Content-Type`. With `form-multipart`, each field is a string, or a
        /// mapping of `filename`, `content`, `mime_type` and `multipart_encoding`.
        body_format: Format = "raw",
        /// A file to send as the body.
        src: Option<Path>,
        /// Whether `src`, and the files of a multipart body, are on the host and not on the controller.
        remote_src: bool = false,
        /// More headers for the request.
        headers: JsonMap = {},
        /// The statuses that count as success.
        status_code: Vec<i64> = [200],
        /// Return the body as `content`.
        return_content: bool = false,
        /// A file or folder to save the body in. If the file exists, the server is asked only for something newer.
        dest: Option<Path>,
        /// Ask past any cache, and whatever the age of `dest`.
        force: bool = false,
        /// `safe` follows redirects of GET and HEAD; `urllib2` also turns a redirected POST into a GET.
        follow_redirects: Redirects = "safe",
        /// The seconds to wait for the server at any one point.
        timeout: i64 = 30,
        /// Do nothing if this path exists.
        creates: Option<Path>,
        /// Do nothing unless this path exists.
        removes: Option<Path>,
        /// A PEM file of the authorities to trust, in place of the system's.
        ca_path: Option<Path>,
        /// A Unix socket to connect to, in place of the URL's host.
        unix_socket: Option<Path>,
        /// The user for basic or digest authentication.
        url_username["user"]: Option<String>,
        /// That user's password.
        url_password["password"]: Option<Secret>,
    }
    include { http: HttpOptions, attributes: FileAttributes }
    rules [Rule::MutuallyExclusive(&["body", "src"])]
}

/// The files that a multipart body takes its content from.
pub fn multipart_files(body: &Json) -> impl Iterator<Item = &str> {
    let fields = body.as_object().into_iter().flat_map(JsonMap::values);
    fields
        .filter(|field| field["content"].as_str().is_none_or(str::is_empty))
        .filter_map(|field| field["filename"].as_str())
}

impl Params {
    /// The files that the controller must attach, in this order.
    pub fn controller_files(&self) -> Vec<&str> {
        let parts = self.body.iter().filter(|_| self.body_format == Format::Multipart).flat_map(multipart_files);
        self.src.as_deref().into_iter().chain(parts).filter(|_| !self.remote_src).collect()
    }
}
