// Getting text out of the page.

export function download(name: string, html: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  link.download = name;
  document.body.append(link); // where VS Code listens for downloads
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Resolves to false where the page may not use the clipboard, as on plain HTTP. */
export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

/** Undoes `_packed` in anchors_widget/view/report.py. */
export async function unpack<Data>(packed: string): Promise<Data> {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const values: unknown[] = [];
  const revive = (_: string, value: { $?: number } | null) =>
    value?.$ === undefined ? value : values[value.$];
  for (const listed of await new Response(stream).json()) {
    values.push(JSON.parse(JSON.stringify(listed), revive));
  }
  return values.at(-1) as Data;
}
