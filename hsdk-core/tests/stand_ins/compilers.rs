//! Which NVRTC is used, and what is cached.

use std::fs;

use crate::machine::Machine;
use crate::scenarios::{one_map, region};

#[test]
fn a_named_nvrtc_that_is_newer_than_the_driver_is_refused() {
    let mut machine = Machine::new(one_map);
    let parts = ["named.so is release 13.0", "a driver for CUDA 12.4 cannot load its output"];
    machine.set("VERSION", 12040).named_nvrtc("13.0").run().fails(&parts);
    assert!(!machine.path("cache").exists());
    assert_eq!(machine.named_nvrtc("12.9").run().succeeds(), ["12.9"]);
}

#[test]
fn the_cache_holds_and_serves_only_what_the_driver_loads() {
    let mut machine = Machine::new(one_map);
    machine.set("VERSION", 12040).named_nvrtc("12.9");
    machine.set("NEWEST_CUBIN", 12040).run().fails(&["HSDK0311", "CUDA error 200"]);
    assert!(!machine.path("cache").exists());

    assert_eq!(machine.set("NEWEST_CUBIN", 12090).run().succeeds(), ["12.9"]);
    assert_eq!(machine.named_nvrtc("12.4").run().succeeds(), [""; 0]);
    assert_eq!(machine.set("NEWEST_CUBIN", 12040).run().succeeds(), ["12.4"]);
    assert_eq!(machine.run().succeeds(), [""; 0]);
}

#[test]
fn a_damaged_entry_or_a_cache_that_cannot_be_written_only_costs_a_compilation() {
    let mut machine = Machine::new(one_map);
    assert_eq!(machine.named_nvrtc("13.0").run().succeeds(), ["13.0"]);
    let cache = machine.path("cache");
    fs::write(fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path(), "short").unwrap();
    assert_eq!(machine.run().succeeds(), ["13.0"]);
    assert_eq!(machine.run().succeeds(), [""; 0]);

    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "a file").unwrap();
    assert_eq!([machine.run().succeeds(), machine.run().succeeds()], [["13.0"]; 2]);
}

#[test]
fn the_search_takes_the_newest_release_that_suits_the_gpu_and_the_driver() {
    let mut machine = Machine::new(one_map);
    machine.nvrtc("libnvrtc.so.13", "13.0").nvrtc("libnvrtc.so.12", "12.4");
    assert_eq!(machine.run().succeeds(), ["13.0"]);
    assert_eq!(machine.set("ARCHITECTURE", 70).run().succeeds(), ["12.4"]);
    let parts =
        ["so.13 is release 13.0, and it lacks sm_990", "so.12 is release 12.4, and it lacks"];
    machine.set("ARCHITECTURE", 990).run().fails(&parts);
    assert_eq!(machine.set("ARCHITECTURE", 90).set("VERSION", 12040).run().succeeds(), ["12.4"]);
}

#[test]
fn a_named_nvrtc_that_lacks_the_gpu_says_what_it_has() {
    let mut machine = Machine::new(one_map);
    let parts = ["HSDK0308", "release 12.4, and it lacks sm_120 (it has sm_61, sm_70, sm_90)"];
    machine.set("ARCHITECTURE", 120).named_nvrtc("12.4").run().fails(&parts);
}

#[test]
fn a_release_before_12_3_is_passed_over_or_refused() {
    let mut machine = Machine::new(one_map);
    machine.nvrtc("libnvrtc.so.12", "12.2").nvrtc("lib64/libnvrtc.so.12", "12.4");
    assert_eq!(machine.set("VERSION", 12040).run().succeeds(), ["12.4"]);
    let parts = ["release 12.2, and 12.3 or later is needed"];
    machine.set("VERSION", 12080).named_nvrtc("12.2").run().fails(&parts);
}

#[test]
fn a_map_has_4096_bytes_of_parameters_before_sm_70() {
    let mut machine = Machine::new(|| {
        region(|io, gpu| gpu.map(io.input, io.output, |x| (0..1013).fold(x, |x, term| x + term)))
    });
    let parts = ["HSDK0112", "needs 4100 bytes", "sm_61 has 4096"];
    machine.named_nvrtc("12.4").set("ARCHITECTURE", 61).run().fails(&parts);
    assert_eq!(machine.set("ARCHITECTURE", 70).run().succeeds(), ["12.4"]);
}
