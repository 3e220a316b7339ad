package dev.millrace.server.cluster.membership;

import org.apache.catalina.connector.Connector;
import org.apache.coyote.ProtocolHandler;
import org.apache.coyote.http11.Http11NioProtocol;
import org.apache.tomcat.util.net.SSLHostConfig;
import org.apache.tomcat.util.net.SSLHostConfigCertificate;
import org.springframework.boot.tomcat.TomcatProtocolHandlerCustomizer;
import org.springframework.boot.tomcat.servlet.TomcatServletWebServerFactory;
import org.springframework.boot.util.LambdaSafe;
import org.springframework.boot.web.server.WebServerFactoryCustomizer;

/** Opens the cluster port: the same routes and settings as the public one, but for pods alone. */
record ClusterConnector(ClusterSettings settings, ClusterKey key)
    implements WebServerFactoryCustomizer<TomcatServletWebServerFactory> {

  /** It has no order, so it runs after those that add what it copies. */
  @Override
  public void customize(TomcatServletWebServerFactory factory) {
    Http11NioProtocol protocol = new Http11NioProtocol();
    Connector connector = new Connector(protocol);
    LambdaSafe.callbacks(
            TomcatProtocolHandlerCustomizer.class,
            factory.getProtocolHandlerCustomizers(),
            protocol)
        .invoke(customizer -> customize(customizer, protocol));
    factory.getConnectorCustomizers().forEach(customizer -> customizer.customize(connector));
    connector.setThrowOnFailure(true);
    connector.setPort(settings.port());
    connector.setScheme("https");
    connector.setSecure(true);
    protocol.setAddress(settings.address());
    protocol.setSSLEnabled(true);
    protocol.setProperty("bindOnInit", "false");
    protocol.addSslHostConfig(mutualTls());
    factory.addAdditionalConnectors(connector);
  }

  @SuppressWarnings("unchecked") // LambdaSafe passes over those for other protocols.
  private static void customize(
      TomcatProtocolHandlerCustomizer<?> customizer, Http11NioProtocol protocol) {
    ((TomcatProtocolHandlerCustomizer<ProtocolHandler>) customizer).customize(protocol);
  }

  private SSLHostConfig mutualTls() {
    SSLHostConfig tls = new SSLHostConfig();
    tls.setProtocols(ClusterKey.PROTOCOL);
    tls.setCertificateVerification("required");
    tls.setTrustStore(key.trusted());
    SSLHostConfigCertificate certificate =
        new SSLHostConfigCertificate(tls, SSLHostConfigCertificate.Type.UNDEFINED);
    certificate.setCertificateKeystore(key.keys());
    certificate.setCertificateKeyAlias(ClusterKey.ALIAS);
    certificate.setCertificateKeyPassword(ClusterKey.PASSWORD);
    tls.addCertificate(certificate);
    return tls;
  }
}
