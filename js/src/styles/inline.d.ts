// See `inlineStyles` in build.js.
declare module "*.css?inline" {
  const text: string;
  export default text;
}
