import js from "@eslint/js";

const globals = { console: "readonly", TextEncoder: "readonly" };

export default [js.configs.recommended, { languageOptions: { globals } }];
