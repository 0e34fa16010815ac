//! The table in which dnf and dnf5 say what they are about to do.

use super::rpm::Package;

#[derive(Debug, Default)]
pub struct Transaction {
    pub added: Vec<Package>,
    pub removed: Vec<Package>,
    /// Those that are removed only because they need another that is.
    pub dependents: Vec<Package>,
    /// Those of `added` that replace a newer version.
    pub downgraded: Vec<Package>,
    /// Whether it enables, disables or installs a module stream.
    pub touches_modules: bool,
    /// Whether the table has a heading that this reader knows. Groups alone change no package.
    pub is_understood: bool,
}

impl Transaction {
    pub fn parse(output: &str, installed: &[Package]) -> Self {
        // A row starts with one space. dnf goes on further in where a column overflows.
        let mut lines: Vec<String> = Vec::new();
        for line in output.lines().take_while(|line| !line.starts_with("Transaction Summary")) {
            match lines.last_mut() {
                Some(row) if line.starts_with("  ") && !line.trim_start().starts_with("replacing ") => *row += line,
                _ => lines.push(line.into()),
            }
        }
        let (mut transaction, mut heading) = (Self::default(), "");
        for line in &lines {
            if !line.starts_with(' ') {
                heading = line.strip_suffix(':').unwrap_or_default();
                continue;
            }
            let verb = heading.split(' ').next().unwrap_or_default();
            let is_about = |words: &[&str]| words.iter().any(|word| heading.to_lowercase().ends_with(word));
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                _ if is_about(&["groups"]) || verb == "Skipping" => {}
                _ if is_about(&["modules", "module streams", "module profiles"]) => transaction.touches_modules = true,
                ["replacing", name_and_arch, version] => {
                    let (name, arch) = name_and_arch.rsplit_once('.').unwrap_or_default();
                    transaction.remove(Package::new(name, version, arch));
                }
                ["replacing", name, arch, version, ..] => transaction.remove(Package::new(name, version, arch)),
                [name, arch, version, ..] => {
                    let package = Package::new(name, version, arch);
                    if heading == "Removing dependent packages" {
                        transaction.dependents.push(package.clone());
                    }
                    match verb {
                        "Removing" => transaction.remove(package),
                        "Installing" | "Reinstalling" => transaction.added.push(package),
                        "Upgrading" | "Downgrading" => {
                            let former = installed.iter().filter(|former| former.shares_place_with(&package));
                            former.for_each(|former| transaction.remove(former.clone()));
                            transaction.downgraded.extend((verb == "Downgrading").then(|| package.clone()));
                            transaction.added.push(package);
                        }
                        _ => continue,
                    }
                }
                _ => continue,
            }
            transaction.is_understood = true;
        }
        transaction
    }

    fn remove(&mut self, package: Package) {
        if !self.removed.contains(&package) {
            self.removed.push(package);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && !self.touches_modules
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(output: &str) -> String {
        let transaction = Transaction::parse(output, &[Package::new("curl", "7.7-1.el9", "x86_64")]);
        let names = |packages: &[Package]| packages.iter().map(Package::to_string).collect::<Vec<_>>().join(" ");
        format!("+ {} - {}", names(&transaction.added), names(&transaction.removed))
    }

    #[test]
    fn dnf_wraps_long_rows_and_lists_what_it_skips() {
        let table = "Dependencies resolved.\n Problem: it is broken\n=====\n Package Arch Version Repository Size\n=====\n\
            Installing:\n a-name-that-is-too-long\n        noarch 2:1.0-1\n                 appstream 5 k\n     \
            replacing  old.name.noarch 0.9-1\nUpgrading:\n curl x86_64 7.8-1.el9 baseos 1 M\n\
            Skipping packages with broken dependencies:\n broken noarch 1-1 shop 1 k\n\
            Installing Environment Groups:\n Server with many words\n\nTransaction Summary\nInstall 1 Package\n";
        assert_eq!(
            summary(table),
            "+ a-name-that-is-too-long-2:1.0-1.noarch curl-7.8-1.el9.x86_64 - old.name-0.9-1.noarch curl-7.7-1.el9.x86_64"
        );
        assert!(Transaction::parse("Enabling module streams:\n nodejs   18\n", &[]).touches_modules);
    }

    #[test]
    fn dnf5_spells_out_the_epoch_and_what_an_upgrade_replaces() {
        let table = "Package Arch Version Repository Size\nUpgrading:\n curl x86_64 0:7.8-1.el9 updates 1.0 MiB\n   \
            replacing curl x86_64 0:7.7-1.el9 fedora 1.0 MiB\nRemoving unused dependencies:\n \
            libpsl x86_64 0.21-1 fedora 80.5 KiB\n\nTransaction Summary:\n Upgrading: 1 package\n";
        assert_eq!(summary(table), "+ curl-7.8-1.el9.x86_64 - curl-7.7-1.el9.x86_64 libpsl-0.21-1.x86_64");
    }
}
