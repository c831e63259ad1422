// Logs of CCF's recovery protocol, in which the first of two nodes opens by quorum.

import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root, scratch } from "./browser.js";

function records(names, node, retries, openKind) {
  const [opener, joiner] = names;
  const txid = (name) => (name === opener ? "2.9" : "2.5");
  const send = (batch, pre_version, message, target) => {
    const carried = message === "gossip" && { txid: txid(node) };
    return { kind: "send", batch, pre_version, message, target, ...carried };
  };
  const gossip = (batch, version) => names.map((name) => send(batch, version, "gossip", name));
  const accept = (message, source, version, pre, post, more) => {
    const timeouts = { pre_timeout: "Gossiping", post_timeout: "Gossiping" };
    const carried = message === "gossip" && { txid: txid(source) };
    const kind = `${message}_accepted`;
    return { kind, source, version, pre, post, ...timeouts, ...carried, ...more };
  };
  const round = (_, batch) => [
    ...gossip(batch, 1),
    accept("gossip", opener, 2, "Gossiping", "Gossiping"),
  ];
  const opening = [
    accept("vote", opener, 4, "Voting", "Voting"),
    accept("vote", joiner, 5, "Voting", "Opening", { open_kind: openKind }),
    send(retries + 1, 5, "iamopen", joiner),
  ];
  const joining = [
    // Nobody receives this retry, so it is in no other node's causal past.
    send(retries + 1, 3, "vote", opener),
    ...gossip(retries + 1, 3),
    accept("iamopen", opener, 4, "Joining", "Joining", { chosen: opener, restart: true }),
  ];
  return [
    { kind: "start", version: 1, expected_locations: names },
    ...Array.from({ length: retries }, round).flat(),
    accept("gossip", joiner, 3, "Gossiping", "Voting", { chosen: opener }),
    send(retries, 3, "vote", opener),
    ...gossip(retries, 3),
    ...(node === opener ? opening : joining),
  ];
}

/**
 * Writes the logs, and returns the arguments that validate them. Each retry adds four steps, and
 * any `openKind` but the default makes the trace invalid.
 */
export function validation({ names = ["ada", "bob"], retries = 5, openKind = "Quorum" } = {}) {
  const folder = mkdtempSync(join(scratch, "logs-"));
  const files = names.map((node, at) => {
    const line = (record, sequence) =>
      `RDP_TRACE ${JSON.stringify({ ...record, node, sequence })}\n`;
    const file = join(folder, `${at}.out`);
    writeFileSync(file, records(names, node, retries, openKind).map(line).join(""));
    return file;
  });
  return ["validate-trace", "--participants", "2", "--wait-ms", "0", ...files];
}

/** Validates the logs of `fixtures/recovery/quorum`, each after `edit(lines, node)`. */
export function editedQuorum(edit, nodes = ["a", "b", "c"]) {
  const folder = mkdtempSync(join(scratch, "logs-"));
  for (const node of nodes) {
    const log = readFileSync(join(root, `fixtures/recovery/quorum/${node}.out`), "utf8");
    writeFileSync(
      join(folder, `${node}.out`),
      `${edit(log.trimEnd().split("\n"), node).join("\n")}\n`,
    );
  }
  return ["validate-trace", "--wait-ms", "0", folder];
}

/** An edit after which node b stays in Voting, where the model opens. */
export const neverOpens = (lines) =>
  lines.map((line) => line.replace('"open_kind":"Quorum","post":"Opening"', '"post":"Voting"'));
