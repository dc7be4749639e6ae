/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import { raw } from "hono/html";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { STYLE_PATH } from "./style.ts";

/** A page that holds one small card. */
export const cardPage = (title: string, content: Child): JSX.Element => (
  <>
    {raw("<!doctype html>")}
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title} · ctxtrail</title>
        <link rel="stylesheet" href={STYLE_PATH} />
      </head>
      <body>
        <main class="card">
          <p class="brand">ctxtrail</p>
          <h1>{title}</h1>
          {content}
        </main>
      </body>
    </html>
  </>
);

export const messagePage = (title: string, message: string): JSX.Element =>
  cardPage(title, <p role="alert">{message}</p>);
