//! What a role's tasks inherit from it: its keywords, its variables, and the magic variables that name it.

use std::hash::BuildHasher;
use std::sync::Arc;

use base::diagnostic::Result;
use base::value::{Map, Value};

use super::identity::NodePath;
use super::inherited::{Inherited, RoleLayers};
use super::keywords::{self, Holder};
use super::load_time;
use super::role::Role;
use super::variables::PlayVars;
use crate::inventory::Level;

/// `asked_at` is the entry that asks for the role.
pub(super) fn enter(role: &Arc<Role>, asked_at: &NodePath, play: &PlayVars, outer: &Inherited) -> Result<Inherited> {
    let mut inherited = outer.clone();
    inherited.path = asked_at.role(&role.name);
    inherited.enter(&role.usage.entry, Holder::Role)?;
    inherited.add_own_module_defaults(play.config())?;
    inherited.collections.clone_from(&role.collections);
    inherited.include_dir = None;
    inherited.roles.push(role.clone());
    inherited.role_layers = Arc::new(role_layers(role, play, &outer.roles));
    let hash = foldhash::fast::FixedState::default().hash_one(&role.identity);
    inherited.magic.update(&Map::from_iter([
        ("role_name", Value::from(role.short_name())),
        ("ansible_role_name", Value::from(&*role.name)),
        ("role_path", role.path.as_path().into()),
        ("role_uuid", format!("00000000-0000-0000-{:04x}-{:012x}", hash >> 48, hash << 16 >> 16).into()),
        ("ansible_collection_name", role.collection.clone().into()),
    ]));
    load_time::add_own_tags(play, &mut inherited)?;
    Ok(inherited)
}

/// Lists the current role as the parent of one that its tasks import or include.
pub(super) fn add_parent_vars(inherited: &mut Inherited) {
    let Some(parent) = inherited.role().cloned() else { return };
    for (name, nearest) in [
        ("ansible_parent_role_names", Value::from(&*parent.name)),
        ("ansible_parent_role_paths", parent.path.as_path().into()),
    ] {
        let farther = keywords::list(&inherited.magic, name);
        inherited.magic.insert(name, std::iter::once(nearest).chain(farther).collect::<Value>());
    }
}

/// What a role's tasks see of it, of its dependencies, and of the roles that `above` it led here.
fn role_layers(role: &Role, play: &PlayVars, above: &[Arc<Role>]) -> RoleLayers {
    let (dependencies, above) = (role.all_dependencies(), above.iter().map(|role| &**role));
    let given = |role: &Role| role.layer(Level::RoleVars, &role.usage.vars);
    let own = |role: &Role| role.layer(Level::RoleVars, &role.vars);
    let defaults = dependencies.iter().copied().chain(above.clone()).chain([role]);
    let vars = above.clone().flat_map(|role| [given(role), own(role)]).chain(dependencies.iter().copied().map(own));
    RoleLayers {
        defaults: play.condense(defaults.map(|role| role.layer(Level::RoleDefaults, &role.defaults))),
        vars: play.condense(vars.chain([own(role), given(role)])),
        params: play.condense(above.chain([role]).map(|role| role.layer(Level::RoleParams, &role.usage.params))),
    }
}
