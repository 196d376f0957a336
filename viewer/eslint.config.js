import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["dist"] },
  js.configs.recommended,
  {
    files: ["src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // Names come from the profiled program, and must stay text.
      "no-restricted-syntax": [
        "error",
        ":matches(Identifier, JSXIdentifier)[name=/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/]",
      ],
    },
  },
  { files: ["*.{js,mjs}", "tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
);
