// Shared memory needs two headers that static hosts do not send. As a service worker, this file adds them
// to the site's own responses, and caches nothing. As a page's script, it installs that worker.
if (typeof window === "undefined") {
  self.addEventListener("install", () => self.skipWaiting());
  self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
  self.addEventListener("fetch", (event) => {
    if (event.request.url.startsWith(self.registration.scope)) event.respondWith(fetch(event.request).then(isolated));
  });
} else if (!window.crossOriginIsolated && navigator.serviceWorker) {
  const { src, dataset } = document.currentScript;
  // A page marked data-for-later needs no isolation itself, and spares the lessons their reload.
  navigator.serviceWorker.register(src).then(
    () => "forLater" in dataset || navigator.serviceWorker.ready.then(reloadOnce),
    (error) => console.info("collviz: no cross-origin isolation, so ranks will take turns.", error),
  );
}

function isolated(response) {
  if (response.status === 0) return response; // a redirect, which cannot be read
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  headers.set("Cross-Origin-Resource-Policy", "same-origin");
  const { status, statusText } = response;
  return new Response([204, 205, 304].includes(status) ? null : response.body, { status, statusText, headers });
}

/** Where a reload does not help, as in another site's frame, it must not be tried for ever. */
function reloadOnce() {
  const key = "collviz-reloaded";
  if (Date.now() - Number(sessionStorage.getItem(key)) < 60_000) return;
  sessionStorage.setItem(key, Date.now());
  location.reload();
}
