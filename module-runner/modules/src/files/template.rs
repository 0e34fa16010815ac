use action_params::template::Params;
use sdk::prelude::*;

module! {
    /// Render a Jinja template into a file on a host
    ///
    /// The controller renders it, and the result is put in place as by `copy`. Besides the task's variables, a
    /// template sees `ansible_managed`, `template_path`, `template_fullpath`, `template_destpath`, `template_host`,
    /// `template_uid` and `template_run_date`. A first line such as `#jinja2:trim_blocks:False` overrides the options.
    name: "template",
    params: Params,
    features: [Check, Diff, OverShell],
    returns: {
        /// The file. The other values are those of `copy`.
        dest: str,
        /// The SHA-1 of the rendered text.
        checksum: str,
    },
    examples: "
- name: Configure the site
  template:
    src: site.conf.j2
    dest: /etc/nginx/conf.d/site.conf
    mode: '0644'
  notify: reload nginx
",
}
