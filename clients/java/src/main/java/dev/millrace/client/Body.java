package dev.millrace.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.FileNotFoundException;
import java.io.UncheckedIOException;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** What a request sends. Its pieces are never joined in memory, and it can be sent again. */
record Body(String type, List<BodyPublisher> pieces) {
  private static final String UNKNOWN = "application/octet-stream";
  private static final int SMALL_BYTES = 16 << 10;

  record Part(String name, Body body) {}

  static Body json(Object value) {
    return new Body(Wire.JSON, List.of(piece(Wire.toJson(value))));
  }

  static Body bytes(byte[] bytes) {
    return new Body(UNKNOWN, List.of(piece(bytes)));
  }

  static Body file(Path file) {
    try {
      return new Body(UNKNOWN, List.of(BodyPublishers.ofFile(file)));
    } catch (FileNotFoundException e) {
      throw new UncheckedIOException(e);
    }
  }

  static Body of(Argument argument) {
    if (!(argument instanceof HostValue value)) {
      return json(((RemoteBuffer) argument).reference());
    }
    List<BodyPublisher> pieces = new ArrayList<>(List.of(text(value.shape() + "\n")));
    value.tensors().forEach(tensor -> pieces.add(piece(tensor.bytes())));
    return new Body(Wire.LITERAL, pieces);
  }

  /** For the next parameter. As JSON, such a part is a list. */
  static Body next(Argument argument) {
    return argument instanceof RemoteBuffer buffer
        ? json(List.of(buffer.reference()))
        : of(argument);
  }

  static Part named(String name, Argument argument) {
    return new Part(name, of(argument));
  }

  static Body multipart(List<Part> parts) {
    String boundary = UUID.randomUUID().toString();
    List<BodyPublisher> pieces = new ArrayList<>();
    for (Part part : parts) {
      pieces.add(
          text(
              "--%s\r\nContent-Disposition: form-data; name=\"%s\"\r\nContent-Type: %s\r\n\r\n"
                  .formatted(boundary, checked(part.name()), part.body().type())));
      pieces.addAll(part.body().pieces());
      pieces.add(text("\r\n"));
    }
    pieces.add(text("--" + boundary + "--\r\n"));
    return new Body("multipart/form-data; boundary=" + boundary, pieces);
  }

  BodyPublisher publisher() {
    return BodyPublishers.concat(pieces.toArray(BodyPublisher[]::new));
  }

  private static String checked(String name) {
    if (name.chars().anyMatch(c -> c < ' ' || c == '"' || c == '\\')) {
      throw new IllegalArgumentException(
          "a name may hold no double quote, backslash or control character: " + name);
    }
    return name;
  }

  private static BodyPublisher text(String text) {
    return piece(text.getBytes(UTF_8));
  }

  /** The JDK's own publisher of an array copies all of it first. */
  private static BodyPublisher piece(byte[] bytes) {
    return bytes.length <= SMALL_BYTES
        ? BodyPublishers.ofByteArray(bytes)
        : BodyPublishers.fromPublisher(
            BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(bytes)), bytes.length);
  }
}
