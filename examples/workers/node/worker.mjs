// A worker for examples/branin.toml: node worker.mjs CONNECTION_JSON STUDY
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { checkServerIdentity, createSecureContext } from "node:tls";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [connection, study] = process.argv.slice(2);
if (!study) throw new Error("usage: node worker.mjs CONNECTION_JSON STUDY");

const proto = `${import.meta.dirname}/../../../proto/krige/v1/coordinator.proto`;
const { CoordinatorService } = grpc.loadPackageDefinition(loadSync(proto, { enums: String, defaults: true })).krige.v1;

function branin(x, y) {
  const valley = y - (5.1 * x ** 2) / (4 * Math.PI ** 2) + (5 * x) / Math.PI - 6;
  return valley ** 2 + 10 * (1 - 1 / (8 * Math.PI)) * Math.cos(x) + 10;
}

function connect() {
  const { address, token, ca } = JSON.parse(readFileSync(connection, "utf8"));
  const metadata = grpc.Metadata.fromHttp2Headers({ authorization: `Bearer ${token}` });
  if (!ca) return { client: new CoordinatorService(address, grpc.credentials.createInsecure()), metadata };
  // Node refuses to send an IP address as the server's name, so send another and check the true one.
  const host = address.replace(/^\[|\]?:\d+$/g, "");
  const options = isIP(host) ? { "grpc.ssl_target_name_override": "krige" } : {};
  const check = { checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate) };
  const trust = createSecureContext({ ca, allowPartialTrustChain: true });
  const security = grpc.credentials.createFromSecureContext(trust, check);
  return { client: new CoordinatorService(address, security, options), metadata };
}

let link;

// Repeats the same request until a coordinator answers.
async function call(method, request) {
  for (;;) {
    try {
      const { client, metadata } = (link ??= connect());
      return await promisify(client[method]).call(client, request, metadata, { deadline: Date.now() + 60_000 });
    } catch (error) {
      if (![grpc.status.UNAVAILABLE, grpc.status.DEADLINE_EXCEEDED, "ENOENT"].includes(error.code)) throw error;
      console.error(`trying again: ${error.message}`);
    }
    // A restarted coordinator may have another address.
    link?.client.close();
    link = undefined;
    await sleep(1000);
  }
}

for (;;) {
  const { status, reason, assignments } = await call("Ask", { study, requestId: randomUUID(), worker: "node" });
  if (status !== "ASK_STATUS_ASSIGNED" && status !== "ASK_STATUS_WAIT") {
    console.error(`${status}: ${reason}`);
    break;
  }
  for (const { trialId, attemptId, params } of assignments) {
    const loss = branin(params.x.floatValue, params.y.floatValue);
    await call("Tell", { study, trialId, attemptId, outcome: { completed: { values: { loss } } } });
  }
}
