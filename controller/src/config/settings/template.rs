//! Settings for templates, filters and lookups.

crate::config::setting::settings! {
    ALLOW_BROKEN_CONDITIONALS: Flag, env ["ANSIBLE_ALLOW_BROKEN_CONDITIONALS"],
        ini ["defaults.allow_broken_conditionals"], default "false";
    ALLOW_EMBEDDED_TEMPLATES: Flag, env ["ANSIBLE_ALLOW_EMBEDDED_TEMPLATES"],
        ini ["defaults.allow_embedded_templates"], default "true";
    DEFAULT_JINJA2_EXTENSIONS: List, env ["ANSIBLE_JINJA2_EXTENSIONS"], ini ["defaults.jinja2_extensions"], default "";
    DEFAULT_MANAGED_STR: Template, env [], ini ["defaults.ansible_managed"];
}
