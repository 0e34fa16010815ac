//! An archive that unpacks to far more than its size is refused before anything is written.

use errand_tests::hosts::{Controller, Invocation};

use crate::project;

fn unarchive(project: &Controller, limit: &str) -> Invocation {
    project.tasks("- unarchive: {src: packed, dest: out}").var("errand_unarchive_size_limit", limit)
}

#[track_caller]
fn assert_refused(make: &str, limit: &str, reason: &str) -> Controller {
    let project = project();
    project.shell(&format!("mkdir out; echo >first; {make}"));
    unarchive(&project, limit).run().fails().says("is beyond a limit").says(reason);
    assert_eq!(project.shell("ls -A out"), "", "{make}");
    project
}

#[test]
fn zeros_are_refused_in_every_format_until_the_limit_is_raised() {
    for pack in ["tar czf packed", "tar cjf packed", "tar cJf packed", "tar --zstd -cf packed", "zip -q - >packed"] {
        let project = assert_refused(&format!("truncate -s 3M zeros; {pack} first zeros"), "1", "unpacks to more than");
        unarchive(&project, "4").run().succeeds();
        project.shell("cmp zeros out/zeros");
    }
}

#[test]
fn an_ordinary_archive_may_be_of_any_size() {
    let project = project();
    project.shell("mkdir out; seq 400000 >numbers; tar czf packed numbers");
    unarchive(&project, "1").run().succeeds();
    project.shell("cmp numbers out/numbers");
}

#[test]
fn sparse_files_keep_their_holes_in_every_form() {
    let project = project();
    project.shell(
        "truncate -s 64M holes; for at in 0 9 700; do echo $at | dd of=holes bs=64K seek=$at conv=notrunc; done",
    );
    for form in ["", "--posix", "--posix --sparse-version=0.0", "--posix --sparse-version=0.1"] {
        project.shell(&format!("rm -rf out; mkdir out; tar -cS {form} -f packed holes"));
        unarchive(&project, "1").run().succeeds().says("changed=1");
        project.shell("cmp holes out/holes && test $(ls out) = holes && test $(du -k out/holes | cut -f1) -lt 1000");
        unarchive(&project, "1").run().succeeds().says("changed=0");
    }
}

#[test]
fn what_is_not_content_counts_too() {
    assert_refused("truncate -s 200G holes; tar cSf packed first holes", "512", "more than 512 MiB");
    assert_refused("touch $(seq 2000); tar cJf packed first $(seq 2000)", "1", "more than 1 MiB");
    assert_refused("(tar c first; head -c 3M /dev/zero) | gzip >packed", "1", "more than 1 MiB");
    let doubles = "--transform 's/.*/&&&&&&&&/' ".repeat(6);
    assert_refused(&format!("tar czf packed {doubles} first"), "512", "name and attributes");
}

#[test]
fn a_decoder_s_memory_is_bounded() {
    assert_refused("tar c first | xz --lzma2=dict=384M,mf=hc3 >packed", "512", "256 MiB of memory");
    assert_refused("tar c first | zstd --zstd=wlog=29 >packed", "512", "256 MiB of memory");
}

#[test]
fn a_zip_member_cannot_be_larger_than_it_says() {
    let project = project();
    project.shell("mkdir out; truncate -s 3M zeros; zip -q packed.zip zeros");
    let mut packed = std::fs::read(project.path("packed.zip")).unwrap();
    while let Some(index) = packed.windows(4).position(|field| field == (3_u32 << 20).to_le_bytes()) {
        packed[index..index + 4].copy_from_slice(&9_u32.to_le_bytes());
    }
    project.write("packed", packed);
    unarchive(&project, "1").run().fails().says("damaged");
    assert_eq!(project.shell("ls -A out"), "");
}
