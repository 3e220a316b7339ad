package dev.millrace.server.security;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.model.Caller;
import java.security.MessageDigest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.security.authentication.AuthenticationProvider;
import org.springframework.security.core.Authentication;
import org.springframework.security.oauth2.server.resource.InvalidBearerTokenException;
import org.springframework.security.oauth2.server.resource.authentication.BearerTokenAuthenticationToken;
import org.springframework.security.web.authentication.preauth.PreAuthenticatedAuthenticationToken;

/** The bearer tokens that the operator has configured. */
final class StaticTokens implements AuthenticationProvider {
  private static final Pattern BEARER_TOKEN = Pattern.compile("[\\w.~+/-]++=*+");

  private final Map<String, String> byPrincipal = new HashMap<>();

  StaticTokens(SecuritySettings settings) {
    settings.tokens().forEach((principal, token) -> add("tokens." + principal, principal, token));
    if (!settings.token().isBlank()) {
      add("token", Caller.DEFAULT.name(), settings.token());
    }
  }

  boolean isEmpty() {
    return byPrincipal.isEmpty();
  }

  @Override
  public Authentication authenticate(Authentication request) {
    byte[] given = ((BearerTokenAuthenticationToken) request).getToken().getBytes(UTF_8);
    for (Map.Entry<String, String> entry : byPrincipal.entrySet()) {
      if (MessageDigest.isEqual(given, entry.getValue().getBytes(UTF_8))) {
        return new PreAuthenticatedAuthenticationToken(idOf(entry.getKey()), null, List.of());
      }
    }
    throw new InvalidBearerTokenException("the token is not known");
  }

  @Override
  public boolean supports(Class<?> kind) {
    return kind == BearerTokenAuthenticationToken.class;
  }

  /** Models that were published before there was a token stay with whoever has the default one. */
  private static String idOf(String principal) {
    return principal.equals(Caller.DEFAULT.name()) ? Caller.DEFAULT.id() : "token:" + principal;
  }

  // A token that is read from a file usually ends in a line break.
  private void add(String property, String principal, String text) {
    String token = text.strip();
    if (!BEARER_TOKEN.matcher(token).matches()) {
      throw new InvalidConfigurationPropertyValueException(
          "millrace.security." + property,
          "(hidden)",
          "A bearer token consists of letters, digits and -._~+/ and may end in =.");
    }
    if (byPrincipal.containsValue(token) || byPrincipal.put(principal, token) != null) {
      throw new InvalidConfigurationPropertyValueException(
          "millrace.security." + property,
          "(hidden)",
          "Each principal needs its own name and token.");
    }
  }
}
