package dev.millrace.server.cluster.membership;

import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import java.util.Objects;
import java.util.UUID;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;

@Configuration(proxyBeanMethods = false)
@ConditionalOnBooleanProperty("millrace.cluster.enabled")
class MembershipConfiguration {
  private final String self = UUID.randomUUID().toString();
  private final ClusterSettings settings;

  MembershipConfiguration(ClusterSettings settings) {
    if (settings.address().isAnyLocalAddress()) {
      throw refusal("address", settings.address(), "give this pod's own address");
    }
    if (settings.port() <= 0) {
      throw refusal("port", settings.port(), "choose a fixed port");
    }
    this.settings = settings;
  }

  @Bean
  ClusterKey clusterKey(Environment environment) {
    return new ClusterKey(settings.name(), ClusterSecret.of(settings, environment));
  }

  @Bean
  ClusterConnector clusterConnector(ClusterKey key) {
    return new ClusterConnector(settings, key);
  }

  @Bean
  PodRoutes podRoutes(ClusterKey key) {
    return new PodRoutes(key, self);
  }

  @Bean
  Pods pods(
      ClusterKey key,
      PodRoutes routes,
      ServerProperties server,
      CircuitBreakerRegistry breakers,
      BulkheadRegistry bulkheads) {
    String contextPath = Objects.requireNonNullElse(server.getServlet().getContextPath(), "");
    Dialer dialer = new Dialer(key, contextPath, settings.failureTimeout());
    return new Pods(
        new PodAddress(self, settings.address().getHostAddress(), settings.port()),
        new Seeds(settings),
        dialer,
        address -> new Peer(address, dialer, breakers, bulkheads),
        routes);
  }

  @Bean
  Directory directory(Pods pods, PodRoutes routes) {
    return new Directory(pods, routes);
  }

  private static InvalidConfigurationPropertyValueException refusal(
      String property, Object value, String advice) {
    return new InvalidConfigurationPropertyValueException(
        "millrace.cluster." + property, value, "Other pods call this one there: " + advice + ".");
  }
}
