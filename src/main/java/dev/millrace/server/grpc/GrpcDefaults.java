package dev.millrace.server.grpc;

import io.grpc.TlsServerCredentials.ClientAuth;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.Objects;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.grpc.server.autoconfigure.GrpcServerProperties;
import org.springframework.boot.ssl.SslBundle;
import org.springframework.boot.ssl.SslBundleRegistry;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.boot.web.server.Ssl;
import org.springframework.boot.web.server.WebServerSslBundle;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;
import org.springframework.stereotype.Component;

/** Fills in what {@code spring.grpc.server} leaves out, from HTTP's address, port and TLS. */
@Component
final class GrpcDefaults implements BeanPostProcessor {
  private static final int HTTP_DEFAULT_PORT = 8080;
  private static final int PORT_OFFSET = 1000;
  private static final int MAX_PORT = 65535;
  private static final int ANY_PORT = 0;
  private static final String BUNDLE = "millrace-grpc";

  private final BeanFactory beans;

  GrpcDefaults(BeanFactory beans) {
    this.beans = beans;
  }

  @Override
  public Object postProcessAfterInitialization(Object bean, String name) {
    if (bean instanceof GrpcServerProperties grpc
        && grpc.getNetty().getDomainSocketPath() == null) {
      ServerProperties http = beans.getBean(ServerProperties.class);
      InetAddress address = grpc.getAddress() == null ? http.getAddress() : grpc.getAddress();
      grpc.setAddress(address == null ? null : namedByItsNumber(address));
      grpc.setPort(Objects.requireNonNullElse(grpc.getPort(), portBeside(http)));
      Ssl tls = http.getSsl();
      if (tls != null && tls.isEnabled() && grpc.getSsl().getBundle() == null) {
        share(tls, grpc.getSsl());
      }
    }
    return bean;
  }

  private static int portBeside(ServerProperties http) {
    int port = Objects.requireNonNullElse(http.getPort(), HTTP_DEFAULT_PORT);
    return port > 0 && port + PORT_OFFSET <= MAX_PORT ? port + PORT_OFFSET : ANY_PORT;
  }

  /** Otherwise a token that HTTP protects would travel in the clear beside it. */
  private void share(Ssl http, GrpcServerProperties.Ssl grpc) {
    SslBundle keys = WebServerSslBundle.get(http, beans.getBean(SslBundles.class));
    beans
        .getBean(SslBundleRegistry.class)
        .registerBundle(BUNDLE, SslBundle.of(keys.getStores(), keys.getKey()));
    grpc.setBundle(BUNDLE);
    grpc.setClientAuth(
        Ssl.ClientAuth.map(
            http.getClientAuth(), grpc.getClientAuth(), ClientAuth.OPTIONAL, ClientAuth.REQUIRE));
  }

  /**
   * Spring parses an address's name as part of a URI, and listens everywhere if that fails. So the
   * name must not come from DNS, and IPv6 needs brackets, of which {@code getByAddress} drops a
   * pair.
   */
  private static InetAddress namedByItsNumber(InetAddress address) {
    String number = address.getHostAddress();
    try {
      return InetAddress.getByAddress(
          address instanceof Inet6Address ? "[[" + number + "]]" : number, address.getAddress());
    } catch (UnknownHostException e) {
      throw new IllegalStateException(e);
    }
  }
}
