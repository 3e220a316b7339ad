package dev.millrace.server.cluster.membership;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Objects;
import org.springframework.boot.context.properties.source.InvalidConfigurationPropertyValueException;
import org.springframework.core.env.Environment;

/** The configured secret, or else one that the pods of one account on one machine share. */
final class ClusterSecret {
  private static final int MIN_LENGTH = 16;
  private static final int GENERATED_BYTES = 32;

  private ClusterSecret() {}

  static String of(ClusterSettings settings, Environment environment) {
    // A secret that is read from a file usually ends in a line break.
    String secret = settings.secret().strip();
    if (secret.isEmpty() && settings.address().isLoopbackAddress()) {
      secret = ofAccount(file(environment));
    }
    if (secret.length() < MIN_LENGTH) {
      throw refusal(
          "Give all pods the same random secret of at least %d characters, such as the output of: openssl rand -hex 32"
              .formatted(MIN_LENGTH));
    }
    return secret;
  }

  private static Path file(Environment environment) {
    Path config = Path.of(environment.getProperty("XDG_CONFIG_HOME", ""));
    if (!config.isAbsolute()) {
      config = Path.of(environment.getProperty("HOME", System.getProperty("user.home")), ".config");
    }
    return config.resolve("millrace/cluster-secret");
  }

  private static String ofAccount(Path file) {
    try {
      if (!Files.exists(file)) {
        generate(file);
      }
      return Files.readString(file).strip();
    } catch (IOException e) {
      throw refusal("Give all pods one, as none can be kept in %s: %s".formatted(file, e));
    }
  }

  /** A link is made whole or not at all, so pods that start together agree. */
  private static void generate(Path file) throws IOException {
    byte[] random = new byte[GENERATED_BYTES];
    new SecureRandom().nextBytes(random);
    Path folder = Files.createDirectories(Objects.requireNonNull(file.getParent()));
    // Only its owner can read a temporary file.
    Path draft = Files.createTempFile(folder, "secret", null);
    try {
      Files.createLink(file, Files.writeString(draft, HexFormat.of().formatHex(random) + "\n"));
    } catch (FileAlreadyExistsException _) {
      // Another pod was first.
    } finally {
      Files.delete(draft);
    }
  }

  private static InvalidConfigurationPropertyValueException refusal(String advice) {
    return new InvalidConfigurationPropertyValueException(
        "millrace.cluster.secret", "(hidden)", advice);
  }
}
