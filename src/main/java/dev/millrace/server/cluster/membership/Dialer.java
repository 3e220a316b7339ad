package dev.millrace.server.cluster.membership;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.apache.hc.client5.http.classic.methods.HttpUriRequestBase;
import org.apache.hc.client5.http.config.ConnectionConfig;
import org.apache.hc.client5.http.config.TlsConfig;
import org.apache.hc.client5.http.impl.classic.CloseableHttpClient;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.client5.http.impl.io.PoolingHttpClientConnectionManagerBuilder;
import org.apache.hc.client5.http.ssl.DefaultClientTlsStrategy;
import org.apache.hc.client5.http.ssl.HostnameVerificationPolicy;
import org.apache.hc.client5.http.ssl.NoopHostnameVerifier;
import org.apache.hc.core5.http.HttpHost;
import org.apache.hc.core5.http.io.HttpClientResponseHandler;
import org.apache.hc.core5.http.io.SocketConfig;
import org.apache.hc.core5.util.TimeValue;
import org.apache.hc.core5.util.Timeout;

/** Makes clients that speak only to what has the cluster's key. */
record Dialer(ClusterKey key, String contextPath, Duration failureTimeout) {
  private static final Timeout CONNECT_TIMEOUT = Timeout.ofSeconds(5);

  HttpUriRequestBase request(String method, HttpHost host, String pathAndQuery) {
    HttpUriRequestBase request = new HttpUriRequestBase(method, URI.create(host.toURI()));
    request.setPath(contextPath + pathAndQuery);
    return request;
  }

  /** Other calls have no timeout: they are broken off once their pod is taken for dead. */
  <T> T callInTime(
      CloseableHttpClient client,
      HttpHost host,
      HttpUriRequestBase request,
      HttpClientResponseHandler<T> reader)
      throws IOException {
    CompletableFuture<Boolean> done = new CompletableFuture<>();
    var _ =
        done.orTimeout(failureTimeout.toMillis(), MILLISECONDS)
            .exceptionally(_ -> request.cancel());
    try {
      return client.execute(host, request, reader);
    } finally {
      done.complete(true);
    }
  }

  CloseableHttpClient newClient() {
    return HttpClients.custom()
        .setConnectionManager(
            PoolingHttpClientConnectionManagerBuilder.create()
                // The certificate names no host: having its key is what makes a pod.
                .setTlsSocketStrategy(
                    new DefaultClientTlsStrategy(
                        key.context(),
                        HostnameVerificationPolicy.CLIENT,
                        NoopHostnameVerifier.INSTANCE))
                .setDefaultTlsConfig(
                    TlsConfig.custom()
                        .setSupportedProtocols(ClusterKey.PROTOCOL)
                        .setHandshakeTimeout(Timeout.of(failureTimeout))
                        .build())
                .setMaxConnTotal(Integer.MAX_VALUE)
                .setMaxConnPerRoute(Integer.MAX_VALUE)
                .setDefaultSocketConfig(
                    SocketConfig.custom()
                        .setSoTimeout(Timeout.DISABLED)
                        .setSoKeepAlive(true)
                        .build())
                .setDefaultConnectionConfig(
                    ConnectionConfig.custom()
                        .setConnectTimeout(CONNECT_TIMEOUT)
                        .setSocketTimeout(Timeout.DISABLED)
                        .setValidateAfterInactivity(TimeValue.ofSeconds(2))
                        .build())
                .build())
        .evictIdleConnections(TimeValue.ofSeconds(10))
        .disableAutomaticRetries()
        .disableRedirectHandling()
        .disableContentCompression()
        .disableCookieManagement()
        .disableAuthCaching()
        .disableConnectionState()
        .build();
  }
}
