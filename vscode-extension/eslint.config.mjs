import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"];
const takingFocus = [
  "MemberExpression[property.name=/^(show|create)(QuickPick|InputBox|OpenDialog|SaveDialog)$/]",
  "CallExpression[callee.property.name=/^show.*Message$/][arguments.length>1]",
];

export default defineConfig(
  { ignores: ["out", "*.mjs"] },
  typescript.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "no-restricted-properties": ["error", ...asHtml.map((property) => ({ property, message: "Text stays text." }))],
      "no-restricted-syntax": ["error", ...takingFocus.map((selector) => ({ selector, message: "Use dialogs.ts." }))],
    },
  },
  { files: ["src/dialogs.ts"], rules: { "no-restricted-syntax": "off" } },
);
