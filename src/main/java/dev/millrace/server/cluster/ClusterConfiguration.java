package dev.millrace.server.cluster;

import com.hazelcast.core.Hazelcast;
import com.hazelcast.core.HazelcastInstance;
import dev.millrace.engine.Engine;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import java.net.InetAddress;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.boot.web.server.Ssl;
import org.springframework.boot.web.server.autoconfigure.ServerProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Primary;
import org.springframework.web.servlet.handler.MappedInterceptor;

@Configuration(proxyBeanMethods = false)
@ConditionalOnBooleanProperty("millrace.cluster.enabled")
class ClusterConfiguration {
  private static final int DEFAULT_HTTP_PORT = 8080;

  @Bean(destroyMethod = "shutdown")
  HazelcastInstance hazelcast(ClusterSettings settings, ServerProperties server) {
    checkReachable(settings, server);
    int httpPort = Objects.requireNonNullElse(server.getPort(), DEFAULT_HTTP_PORT);
    return Hazelcast.newHazelcastInstance(MemberConfig.of(settings, httpPort));
  }

  @Bean
  Pods pods(
      HazelcastInstance hazelcast,
      ServerProperties server,
      CircuitBreakerRegistry breakers,
      BulkheadRegistry bulkheads) {
    String contextPath = Objects.requireNonNullElse(server.getServlet().getContextPath(), "");
    return new Pods(
        hazelcast.getCluster(), (id, host) -> new Peer(id, host, contextPath, breakers, bulkheads));
  }

  @Bean
  @Primary
  SharedCatalog sharedCatalog(HazelcastInstance hazelcast, Pods pods, Engine engine) {
    return new SharedCatalog(hazelcast, pods, engine);
  }

  @Bean
  MappedInterceptor routing(SharedCatalog catalog, Pods pods, Engine engine) {
    return new MappedInterceptor(null, new Routing(catalog, pods, engine));
  }

  @Bean
  Upkeep upkeep(SharedCatalog catalog, Pods pods) {
    return new Upkeep(catalog, pods);
  }

  private static void checkReachable(ClusterSettings settings, ServerProperties server) {
    InetAddress listening = server.getAddress();
    if (settings.address().isAnyLocalAddress()) {
      throw refusal("millrace.cluster.address", settings.address(), "give this pod's own");
    }
    if (listening != null
        && !listening.isAnyLocalAddress()
        && !listening.equals(settings.address())) {
      throw refusal("server.address", listening, "listen on that address, or on all");
    }
    if (server.getPort() != null && server.getPort() <= 0) {
      throw refusal("server.port", server.getPort(), "choose a fixed port");
    }
    if (Ssl.isEnabled(server.getSsl())) {
      throw refusal("server.ssl.enabled", true, "end TLS in front of the pods");
    }
  }

  private static InvalidConfigurationPropertyValueException refusal(
      String property, @Nullable Object value, String advice) {
    return new InvalidConfigurationPropertyValueException(
        property,
        value,
        "Other pods call this one in plain HTTP at millrace.cluster.address: " + advice + ".");
  }
}
