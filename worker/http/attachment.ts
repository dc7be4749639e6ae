/** Captured bytes as a download that no browser renders. */
export const attachment = (bytes: Uint8Array, name: string): Response =>
  new Response(bytes, {
    headers: {
      "content-type": "application/octet-stream",
      "content-disposition": `attachment; filename="${name}.bin"`,
    },
  });
