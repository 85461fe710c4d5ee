// A real OAuth server on loopback. Using one of its refresh tokens twice revokes the login.

import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { Provider } from "oidc-provider";
import { allowInsecureRequests, discovery, None } from "openid-client";

export async function startProvider(t, redirectUri) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const issuer = new URL(`http://127.0.0.1:${server.address().port}`);
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const provider = new Provider(issuer.origin, {
    clients: [
      {
        client_id: "app",
        token_endpoint_auth_method: "none",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris: [redirectUri],
      },
    ],
    clockTolerance: 0,
    cookies: { keys: [crypto.randomUUID()] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    rotateRefreshToken: true,
    ttl: {
      AccessToken: 600,
      Grant: 600,
      IdToken: 600,
      Interaction: 600,
      RefreshToken: 600,
      Session: 600,
    },
  });

  const handle = provider.callback();
  server.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? consentAsAnn(provider, request, response) : handle(request, response),
  );
  const grants = [];
  provider.on("grant.success", ({ oidc }) => grants.push(oidc.params.grant_type));
  provider.on("grant.error", (_, error) => grants.push(error.message));
  return {
    grants,
    configuration: await discovery(issuer, "app", undefined, None(), { execute: [allowInsecureRequests] }),
    userOf: async (token) => (await provider.AccessToken.find(token))?.accountId,
    expire: (token) => expire(provider.AccessToken.adapter, token),
    visit: (page) => followUntil(redirectUri, page),
  };
}

/** Brings a token's expiry forward. On a busy machine, a lifetime of seconds could pass within one request. */
async function expire(tokens, token) {
  await tokens.upsert(token, { ...(await tokens.find(token)), exp: Math.floor(Date.now() / 1000) - 1 }, 600);
}

async function consentAsAnn(provider, request, response) {
  const grant = new provider.Grant({ accountId: "ann", clientId: "app" });
  grant.addOIDCScope("openid offline_access");
  const result = { login: { accountId: "ann" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

/** Follows redirects and keeps cookies, as a browser would. */
async function followUntil(redirectUri, page) {
  const cookies = [];
  let url = page;
  for (let hops = 0; !url.href.startsWith(redirectUri); hops++) {
    assert.ok(hops < 10 && url.origin === page.origin, `the sign-in strayed to ${url}`);
    const { headers } = await fetch(url, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
    cookies.unshift(...headers.getSetCookie().map((cookie) => cookie.split(";")[0]));
    url = new URL(headers.get("location"), url);
  }
  return url;
}
