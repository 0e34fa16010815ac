//! errand's own Python files.

macro_rules! files {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../python/", $folder, "/", $path)))),*]
    };
}

/// Starts a module on its host.
pub const LAUNCHER: &str = include_str!("../python/launch_module.py");

/// The program that runs filters, tests and lookups. The first file imports the others.
pub const WORKER: &[(&str, &str)] = files!("worker":
    "errand_start.py", "errand_channel.py", "errand_lookups.py", "errand_plugins.py",
);

/// What stands in for ansible-core on a controller that has none. A folder without `__init__.py` is a package too.
pub const STAND_IN: &[(&str, &str)] = files!("stand_in":
    "ansible/errors.py",
    "ansible/module_utils/_errand/arguments.py",
    "ansible/module_utils/_errand/commands.py",
    "ansible/module_utils/_errand/conversions.py",
    "ansible/module_utils/_errand/files.py",
    "ansible/module_utils/_errand/modes.py",
    "ansible/module_utils/_text.py",
    "ansible/module_utils/basic.py",
    "ansible/module_utils/common/text/converters.py",
    "ansible/module_utils/parsing/convert_bool.py",
    "ansible/module_utils/six.py",
    "ansible/plugins/lookup.py",
    "ansible/template.py",
    "ansible/utils/display.py",
);
