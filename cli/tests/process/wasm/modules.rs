//! Which files run, and how jobs refer to them.

use std::fs;

use crate::Sandbox;

#[test]
#[ignore = ".ci/wasm runs it"]
fn what_cannot_run_is_refused_with_the_reason() {
    let sandbox = Sandbox::with_c("echo", "");
    let refuses = |workload, reason: &str| {
        let done = sandbox.sweep(workload, "--seed 1");
        assert!(done.status == 2 && done.err.contains(reason), "{reason}: {}", done.err);
    };
    refuses("g-set", "unknown workload \"g-set\"");
    let path = sandbox.0.path().join("node.wasm");
    let whole = fs::read(&path).unwrap();
    for (bytes, reason) in [
        (&b""[..], "no WebAssembly module"),
        (b"\x7fELF", "no WebAssembly module"),
        (b"\0asm\x0d\0\x01\0", "a component"),
        (b"\0asm\x01\0\0\0", "no function `_start`"),
        (&whole[..1_000], "not valid"),
    ] {
        fs::write(&path, bytes).unwrap();
        refuses("echo", reason);
    }
    sandbox.write("node.c", "void dial(void); int main(void) { dial(); }");
    sandbox.script("clang --target=wasm32-wasi -Wl,--allow-undefined node.c -o node.wasm");
    refuses("echo", "env::dial");
    fs::remove_file(path).unwrap();
    refuses("echo", "node.wasm: No such file");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn each_function_of_wasi_can_be_imported() {
    let sandbox = Sandbox::new();
    sandbox.script(
        r"echo '#include <wasi/api.h>' | tee node.c | clang --target=wasm32-wasi -E - >api
          grep -o -E '__wasi_[a-z_]+\($' api | sed 's/\(.*\)(/void *volatile keep\1 = \1;/' >>node.c
          test $(wc -l <node.c) -gt 45
          echo 'int main(void) {}' >>node.c
          clang --target=wasm32-wasi -Wl,--no-gc-sections node.c -o node.wasm",
    );
    sandbox.fails("echo", "--seed 1", "guest/exit");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_repro_names_its_module_and_takes_a_rebuilt_one() {
    let sandbox = Sandbox::with_c("broadcast", "no-retry");
    sandbox.write("patient.toml", "settings.within = '70s'");
    let options = "--seeds 0..20 --scenario patient.toml";
    let failure = sandbox.fails("broadcast", options, "broadcast/lost");
    let repro = failure["repro"].as_str().unwrap();
    let text = sandbox.read(repro);
    assert!(text.contains("program = \"node.wasm\"") && text.contains("nodes = 2"), "{text}");
    // A tighter bound than the user's could fail a correct program.
    assert!(text.contains("within = \"70s\""), "{text}");
    assert_eq!(sandbox.run(&format!("replay {repro}")).status, 1);

    sandbox.build_c("broadcast", "", "fixed.wasm");
    assert_eq!(sandbox.run(&format!("replay {repro} --wasm fixed.wasm")).status, 0);
    sandbox.script("rm node.wasm");
    let lost = sandbox.run(&format!("replay {repro}"));
    assert!(lost.status == 2 && lost.err.contains("name it with --wasm"), "{}", lost.err);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn shards_merge_only_if_they_ran_one_program() {
    let sandbox = Sandbox::with_c("broadcast", "");
    let shard = |index| {
        let options = format!("--seeds 0..10 --shard {index}/2 --format json");
        sandbox.write(&format!("{index}.json"), &sandbox.sweep("broadcast", &options).out);
    };
    [1, 2].into_iter().for_each(shard);
    let whole = sandbox.passes("broadcast", "--seeds 0..10 --jobs 3", &[]);
    assert_eq!(sandbox.run("merge 1.json 2.json --format json").json(), whole);

    sandbox.build_c("broadcast", "no-retry", "node.wasm");
    shard(2);
    assert!(sandbox.run("merge 1.json 2.json").err.contains("another build"));
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn the_compiled_module_is_cached_if_it_can_be() {
    let sandbox = Sandbox::with_c("echo", "");
    sandbox.script(
        r#"sweep() { stepwell simulate --wasm node.wasm --workload echo --seed 1; }
           export XDG_CACHE_HOME="$PWD/cache"
           sweep >first
           test -n "$(find cache -type f -size +1k)"
           sweep | cmp - first
           export XDG_CACHE_HOME="$PWD/first"
           sweep | cmp - first"#,
    );
}
