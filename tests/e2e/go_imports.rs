//! The Go SDK's list of imports is written from the WIT, here.

use std::fmt::Write;

use wit_parser::{
    Resolve, TypeDefKind, WorldItem,
    abi::{AbiVariant, WasmType},
};

use crate::support::ROOT;

const FILE: &str = "guests/sdk/go/internal/abi/imports_wasm.go";

struct Import {
    interface: String,
    function: String,
    words: usize,
    result: Option<WasmType>,
}

fn imports() -> Vec<Import> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(format!("{ROOT}/wit")).unwrap();
    let world = resolve.packages[package].worlds["imports"];
    let mut imports = Vec::new();
    for item in resolve.worlds[world].imports.values() {
        let WorldItem::Interface { id, .. } = item else {
            panic!("the world imports something that is no interface");
        };
        let interface = &resolve.interfaces[*id];
        let mut add = |function, words, result| {
            let interface = interface.name.clone().unwrap();
            imports.push(Import {
                interface,
                function,
                words,
                result,
            });
        };
        for (name, function) in &interface.functions {
            let signature = resolve.wasm_signature(AbiVariant::GuestImport, function);
            assert!(!signature.indirect_params, "{name} has too many parameters");
            add(
                name.clone(),
                signature.params.len(),
                signature.results.first().copied(),
            );
        }
        for (name, id) in &interface.types {
            if resolve.types[*id].kind == TypeDefKind::Resource {
                add(format!("[resource-drop]{name}"), 1, None);
            }
        }
    }
    imports
}

fn source() -> Result<String, std::fmt::Error> {
    let mut cases = String::new();
    let mut declarations = String::new();
    for Import {
        interface,
        function,
        words,
        result,
    } in imports()
    {
        let name = format!("{interface}_{function}")
            .replace(['-', '.', ']'], "_")
            .replace('[', "");
        let arguments: Vec<_> = (0..words).map(|index| format!("w[{index}]")).collect();
        let call = format!("{name}({})", arguments.join(", "));
        let (statement, returns) = match result {
            None => (call, ""),
            Some(WasmType::I64) => (format!("return {call}"), " uint64"),
            Some(_) => (format!("return uint64({call})"), " uint32"),
        };
        writeln!(cases, "\tcase \"{interface}.{function}\":\n\t\t{statement}")?;
        writeln!(
            declarations,
            "\n//go:wasmimport kubehost:plugin/{interface}@1.0.0 {function}"
        )?;
        writeln!(
            declarations,
            "func {name}({}){returns}",
            vec!["uint32"; words].join(", ")
        )?;
    }
    Ok(format!(
        "// Code generated from wit/ by tests/e2e/go_imports.rs. DO NOT EDIT.\n\npackage abi\n\n\
         func invoke(function string, w []uint32) uint64 {{\n\tswitch function {{\n{cases}\
         \tdefault:\n\t\tpanic(\"the contract has no \" + function)\n\t}}\n\treturn 0\n}}\n{declarations}"
    ))
}

#[test]
fn the_go_sdk_imports_what_the_wit_offers() {
    let wanted = source().unwrap();
    let fresh = concat!(env!("CARGO_TARGET_TMPDIR"), "/imports_wasm.go");
    std::fs::write(fresh, &wanted).unwrap();
    let present = std::fs::read_to_string(format!("{ROOT}/{FILE}")).unwrap();
    assert!(
        present == wanted,
        "the WIT has changed; run: cp {fresh} {FILE}"
    );
}
