import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default defineConfig({ ignores: ["out", "*.mjs"] }, typescript.configs.strictTypeChecked, {
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
    "no-restricted-properties": ["error", ...asHtml.map((property) => ({ property, message: "Text stays text." }))],
  },
});
