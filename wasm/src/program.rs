//! Reads a module, and compiles it once.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use stepwell_core::sim::Simulation;
use stepwell_core::{Error, Networked, text};
use wasmtime::{Cache, CacheConfig, Config, Engine, ExternType, InstancePre, Module};

use crate::failure::{GUEST, Survived};
use crate::wasi::{self, Host};

const MAX_MODULE_MIB: u64 = 256;
const MAX_TABLES: u32 = 16;
/// The native stack of a guest. Only the part that it uses takes memory.
const STACK: usize = 8 << 20;

/// A WASI preview 1 command, compiled and ready to start.
#[derive(Clone)]
pub struct Program(Arc<Compiled>);

struct Compiled {
    path: String,
    code: Vec<u8>,
    linked: InstancePre<Host>,
}

impl Program {
    /// Reads and compiles a module. The machine code is kept in the user's cache for the next time.
    pub fn load(path: &Path) -> Result<Self, Error> {
        let (file, mut code) = (File::open(path).map_err(Error::io(path))?, vec![]);
        file.take((MAX_MODULE_MIB << 20) + 1).read_to_end(&mut code).map_err(Error::io(path))?;
        let linked = compile(&code).map_err(|why| {
            Error::Input(format!("{}: {}", text::path(path), text::abridged(&format!("{why:#}"))))
        })?;
        Ok(Self(Arc::new(Compiled { path: path.to_string_lossy().into_owned(), code, linked })))
    }

    pub(crate) fn linked(&self) -> &InstancePre<Host> {
        &self.0.linked
    }

    /// Makes it the program of a simulation's nodes. `load` hands it to the settings of each run.
    pub(crate) fn install<M: Networked + 'static>(
        &self,
        simulation: Simulation<M>,
        load: impl Fn(&mut M::Settings, Self) + Send + Sync + 'static,
    ) -> Simulation<M> {
        let program = self.clone();
        simulation.subject("wasm").check(GUEST, Survived).program(
            &self.0.path,
            &self.0.code,
            move |settings| load(settings, program.clone()),
        )
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.path)
    }
}

fn compile(code: &[u8]) -> wasmtime::Result<InstancePre<Host>> {
    const BUILD: &str = "build it for WASI preview 1, as GOOS=wasip1 GOARCH=wasm does for Go";
    wasmtime::ensure!(code.starts_with(b"\0asm"), "this is no WebAssembly module; {BUILD}");
    wasmtime::ensure!(code.get(6) != Some(&1), "this is a component, and no module; {BUILD}");
    let fits = code.len() as u64 <= MAX_MODULE_MIB << 20;
    wasmtime::ensure!(fits, "over the limit of {MAX_MODULE_MIB} MiB");

    let engine = Engine::new(&config())?;
    let module =
        Module::from_binary(&engine, code).map_err(|why| why.context("the module is not valid"))?;
    let linked = wasi::linker(&engine)?
        .instantiate_pre(&module)
        .map_err(|why| why.context("it imports what is not in WASI preview 1"))?;
    let starts = matches!(module.get_export("_start"), Some(ExternType::Func(start))
        if start.params().len() + start.results().len() == 0);
    wasmtime::ensure!(starts, "it exports no function `_start`, so it is no WASI program");
    let has_memory = matches!(module.get_export("memory"), Some(ExternType::Memory(_)));
    wasmtime::ensure!(has_memory, "it exports no `memory`, so it is no WASI program");
    let tables = module.resources_required().num_tables;
    wasmtime::ensure!(tables <= MAX_TABLES, "{tables} tables is over the limit of {MAX_TABLES}");
    Ok(linked)
}

fn config() -> Config {
    let mut cache = CacheConfig::new();
    // Compressing a well-used entry again would take seconds of a core.
    cache.with_optimized_compression_usage_counter_threshold(u64::MAX);
    let mut config = Config::new();
    config
        // Fuel counts instructions, so an endless loop ends at the same place on any machine.
        .consume_fuel(true)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .wasm_memory64(false)
        .wasm_multi_memory(false)
        .max_wasm_stack(STACK)
        .async_stack_size(STACK + (1 << 20))
        // Without a cache, as under a read-only home, it only starts more slowly.
        .cache(Cache::new(cache).ok());
    config
}
