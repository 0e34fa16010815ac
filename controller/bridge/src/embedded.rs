//! errand's own Python files.

macro_rules! files {
    ($folder:literal: $($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../python/", $folder, "/", $path)))),*]
    };
}

/// Runs modules on their host.
pub const LAUNCHER: &str = include_str!("../python/host/errand_launcher.py");

/// What the launcher imports.
pub const LAUNCHER_PARTS: &[(&str, &str)] = files!("host": "errand_imports.py", "errand_practice.py", "errand_programs.py", "errand_server.py", "errand_task.py");

/// The `sitecustomize` of a lent Python.
pub const LENT_PYTHON: &str = include_str!("../python/host/lent_python.py");

/// The program of the fork server and its workers. The first file makes the others importable.
pub const WORKER: &[(&str, &str)] = files!("worker":
    "start.py",
    "errand_worker/action.py",
    "errand_worker/become.py",
    "errand_worker/built_in_modules.py",
    "errand_worker/callback_objects.py",
    "errand_worker/callback_variables.py",
    "errand_worker/callbacks.py",
    "errand_worker/channel.py",
    "errand_worker/connections.py",
    "errand_worker/core.py",
    "errand_worker/definitions.py",
    "errand_worker/documentation.py",
    "errand_worker/executor.py",
    "errand_worker/fact_cache.py",
    "errand_worker/host.py",
    "errand_worker/inventory.py",
    "errand_worker/lazy.py",
    "errand_worker/lookups.py",
    "errand_worker/mirror.py",
    "errand_worker/persistent.py",
    "errand_worker/plugins.py",
    "errand_worker/purity.py",
    "errand_worker/requests.py",
    "errand_worker/server.py",
    "errand_worker/setup.py",
    "errand_worker/state.py",
    "errand_worker/tasks.py",
    "errand_worker/v2_19.py",
    "errand_worker/v2_20.py",
    "errand_worker/v2_21.py",
    "errand_worker/values.py",
    "errand_worker/vars_plugins.py",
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
    "ansible/module_utils/compat/version.py",
    "ansible/module_utils/parsing/convert_bool.py",
    "ansible/module_utils/six.py",
    "ansible/plugins/lookup.py",
    "ansible/template.py",
    "ansible/utils/display.py",
);
