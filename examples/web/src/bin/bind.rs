//! `bind WASM FOLDER`: writes the module and the JavaScript that loads it.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, wasm, folder] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: bind WASM FOLDER".into());
    };
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(wasm).omit_default_module_path(false);
    Ok(bindgen.web(true)?.generate(folder)?)
}
