//! Real faults under load.

use rand::{RngExt, SeedableRng};

use crate::crew::{Crew, lab_with};
use crate::lab::{Lab, eventually};

#[test]
fn two_hundred_kills_lose_nothing_and_double_nothing() {
    let (lab, mut rng) = (lab_with(4000, "2s"), rand_chacha::ChaCha8Rng::seed_from_u64(0));
    lab.run("create s.toml", 0);
    let (mut coordinator, mut crew) = (lab.start("serve"), Crew::new(&lab));
    crew.hire(&[], "").hire(&[], "").hire(&[], "").hire(&[], "");
    for kill in 0..200 {
        // Some kills land while the victim of the last is still starting.
        crew.advance(rng.random_range(0..16));
        std::thread::sleep(std::time::Duration::from_micros(rng.random_range(0..10_000)));
        if kill % 2 == 0 {
            drop(coordinator);
            coordinator = lab.start("serve");
        } else {
            crew.replace(rng.random_range(0..4));
        }
    }
    assert!(lab.read("ran").lines().count() < 4000, "the study ended before the kills did");
    crew.audit(4000, || lab.trials());
}

struct SmallDisk<'a>(&'a Lab);

impl Drop for SmallDisk<'_> {
    fn drop(&mut self) {
        self.0.shell("umount -l .krige");
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_stalls_the_study_says_so_and_loses_nothing() {
    let lab = lab_with(600, "2s");
    lab.shell("mkdir .krige; mount -t tmpfs -o size=16m tmpfs .krige");
    let (_disk, coordinator, mut crew) = (SmallDisk(&lab), lab.serve("serve"), Crew::new(&lab));
    lab.run("create s.toml", 0);
    crew.hire(&[], "--dir one --connect .krige/connection.json")
        .hire(&[], "--dir two --connect .krige/connection.json");
    crew.advance(20);
    lab.shell("cat /dev/zero > .krige/filler || true");
    coordinator.says("disk is full");
    eventually("status to name the cause", || {
        let status = lab.start("status s").ends();
        (status.stdout + &status.stderr).contains("disk is full").then_some(())
    });
    // Longer than a lease, which must not run out meanwhile.
    std::thread::sleep(std::time::Duration::from_secs(4));
    lab.shell("rm .krige/filler");
    assert_eq!(crew.audit(600, || lab.trials()), 0);
}
