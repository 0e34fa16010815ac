//! The containers of a test: one for everything, or with `-i` one for each host, on a network of their own.

use std::sync::atomic::AtomicBool;

use base::diagnostic::Result;
use engine::executor::{ContainerRoute, Containers};
use indexmap::IndexMap;
use parking_lot::Mutex;

use super::HOST;
use super::container::{Container, ContainerFlags, Keeper, Member};

/// How many the engine is asked to start at once.
const AT_ONCE: usize = 8;

pub struct Site {
    flags: ContainerFlags,
    pub engine: &'static str,
    /// That of the one container, or of the network.
    pub name: String,
    /// By host.
    containers: Mutex<IndexMap<String, Container>>,
    network: Option<Keeper>,
    has_inventory: bool,
}

impl Site {
    /// Starts nothing yet.
    pub fn new(flags: &ContainerFlags, has_inventory: bool) -> Result<Self> {
        let (engine, name) = (flags.engine()?, format!("errand-test-{:016x}", fastrand::u64(..)));
        Ok(Self { flags: flags.clone(), engine, name, containers: Mutex::default(), network: None, has_inventory })
    }

    /// Unless allowed, the containers reach no other machine, and not this one.
    pub fn make_network(&mut self, allows_network: bool, allows_localhost: bool) -> Result<()> {
        let options: &[&str] = match () {
            () if allows_network => &[],
            () if allows_localhost || self.engine != "docker" => &["--internal"],
            () => &["--internal", "--opt=com.docker.network.bridge.inhibit_ipv4=true"],
        };
        self.network = Some(Keeper::of_network(self.engine, &self.name, options, self.flags.keep)?);
        Ok(())
    }

    /// Also returns when the test is `interrupted`.
    pub fn start(&self, members: &[Member], interrupted: &AtomicBool) -> Result<()> {
        let mut containers = self.containers.lock();
        let first = containers.len();
        for members in members.chunks(AT_ONCE).take_while(|_| !interrupted.load(std::sync::atomic::Ordering::Relaxed)) {
            let begun = containers.len();
            for member in members.iter().filter(|member| !containers.contains_key(&member.host)).collect::<Vec<_>>() {
                let network = self.has_inventory.then_some(self.name.as_str());
                let name = network.map_or(self.name.clone(), |network| format!("{network}-{}", containers.len() + 1));
                containers
                    .insert(member.host.clone(), Container::begin(&self.flags, self.engine, name, member, network)?);
            }
            containers.values_mut().skip(begun).try_for_each(Container::await_start)?;
        }
        containers.values().skip(first).try_for_each(|container| container.await_readiness(interrupted))
    }

    /// Each host, with its container's name and address.
    pub fn places(&self) -> Vec<[String; 3]> {
        self.containers.lock().iter().map(|(host, it)| [host, &it.name, &it.address].map(String::clone)).collect()
    }
}

impl Containers for Site {
    /// A host that the inventory lacks, such as localhost or one from `add_host`, gets its container when a task goes there.
    fn route_to(&self, host: &str) -> Result<ContainerRoute> {
        let find = || {
            let containers = self.containers.lock();
            let by_address = || containers.values().find(|container| container.address == host);
            containers.get(if self.has_inventory { host } else { HOST }).or_else(by_address).map(Container::route)
        };
        let (settings, warning) = match find() {
            Some(settings) => (settings, (!self.has_inventory && host != HOST).then_some("run in the container")),
            None => {
                self.start(&[Member { host: host.into(), ..Member::default() }], &AtomicBool::new(false))?;
                return Ok(ContainerRoute { warning: Some("run in a container of their own"), ..self.route_to(host)? });
            }
        };
        Ok(ContainerRoute { settings, warning })
    }
}

impl Drop for Site {
    /// All containers go at once, and then their network.
    fn drop(&mut self) {
        self.containers.get_mut().values_mut().for_each(Container::let_go);
        self.containers.get_mut().clear();
    }
}
