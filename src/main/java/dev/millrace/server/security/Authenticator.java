package dev.millrace.server.security;

import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.AuthenticationProvider;
import org.springframework.security.authentication.ProviderManager;
import org.springframework.security.oauth2.jwt.JwtDecoder;
import org.springframework.security.oauth2.server.resource.InvalidBearerTokenException;
import org.springframework.security.oauth2.server.resource.authentication.JwtAuthenticationProvider;
import org.springframework.security.oauth2.server.resource.authentication.JwtAuthenticationToken;
import org.springframework.stereotype.Component;
import org.springframework.util.StringUtils;

/** Knows the bearer tokens, configured ones and JWT, for every port that the service has. */
@Component
public final class Authenticator {
  /** What a caller is told who has no valid token. */
  public static final String ADVICE = "send a valid token as \"Authorization: Bearer TOKEN\"";

  private final SecuritySettings settings;
  private final Optional<AuthenticationManager> manager;

  Authenticator(SecuritySettings settings, ObjectProvider<JwtDecoder> jwt) {
    this.settings = settings;
    List<AuthenticationProvider> providers = new ArrayList<>();
    StaticTokens tokens = new StaticTokens(settings);
    if (!tokens.isEmpty()) {
      providers.add(tokens);
    }
    jwt.ifAvailable(decoder -> providers.add(bySubject(decoder)));
    manager = providers.isEmpty() ? Optional.empty() : Optional.of(new ProviderManager(providers));
  }

  /** Empty if the service asks for no token. */
  public Optional<AuthenticationManager> manager() {
    return manager;
  }

  /** Refuses to serve a network without tokens. A null address stands for all of them. */
  public void checkMayListenOn(@Nullable InetAddress address, String property) {
    boolean local = address != null && address.isLoopbackAddress();
    if (!local && manager.isEmpty() && !settings.allowUnauthenticated()) {
      throw new InvalidConfigurationPropertyValueException(
          property,
          address,
          "Beyond loopback the service needs a bearer token: set millrace.security.token or"
              + " spring.security.oauth2.resourceserver.jwt.issuer-uri. To let anyone in, set"
              + " millrace.security.allow-unauthenticated=true.");
    }
  }

  /** The prefix keeps a subject from ever naming the principal of a configured token. */
  private static AuthenticationProvider bySubject(JwtDecoder decoder) {
    JwtAuthenticationProvider provider = new JwtAuthenticationProvider(decoder);
    provider.setJwtAuthenticationConverter(
        jwt -> {
          if (!StringUtils.hasText(jwt.getSubject())) {
            throw new InvalidBearerTokenException("the token has no subject");
          }
          return new JwtAuthenticationToken(jwt, List.of(), "jwt:" + jwt.getSubject());
        });
    return provider;
  }
}
