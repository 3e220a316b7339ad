package dev.millrace.server.cluster.membership;

import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How this pod finds the others.
 *
 * @param name only pods with the same name join each other
 * @param secret what pods prove to each other; on loopback it may be left out
 * @param members other pods, as {@code host} or {@code host:port}
 * @param serviceDns a name that resolves to every pod, or nothing
 * @param address this pod's, to listen on and to be called at
 * @param failureTimeout how long a pod may be silent before it is taken for dead
 */
@ConfigurationProperties("millrace.cluster")
public record ClusterSettings(
    @DefaultValue("false") boolean enabled,
    @DefaultValue("millrace") String name,
    @DefaultValue("") String secret,
    @DefaultValue("5701") int port,
    @DefaultValue List<String> members,
    @DefaultValue("") String serviceDns,
    @DefaultValue("127.0.0.1") InetAddress address,
    @DefaultValue("20s") Duration failureTimeout) {

  @Override
  public String toString() {
    return "the cluster " + name;
  }
}
