package dev.millrace.server.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.tensor.Literal;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.LiteralFormat;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.InvalidMediaTypeException;
import org.springframework.http.MediaType;
import org.springframework.web.server.ResponseStatusException;
import tools.jackson.databind.MapperFeature;
import tools.jackson.databind.SerializationFeature;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.module.SimpleModule;
import tools.jackson.databind.ser.std.ToStringSerializer;

/** The answer to one request, written as a stream. */
public final class Reply {
  /**
   * Writes records in the order of their components, shapes as text, and leaves the stream open.
   */
  public static final JsonMapper JSON =
      JsonMapper.builder(Json.FACTORY)
          .disable(MapperFeature.SORT_PROPERTIES_ALPHABETICALLY)
          .disable(SerializationFeature.WRAP_EXCEPTIONS)
          .addModule(new SimpleModule().addSerializer(Shape.class, ToStringSerializer.instance))
          .build();

  /** Longer shapes are left out of the headers, which servers and proxies keep small. */
  private static final int LONGEST_SHAPE_HEADER = 2048;

  private final HttpServletRequest request;
  private final HttpServletResponse response;
  private boolean inTwoSteps;

  Reply(HttpServletRequest request, HttpServletResponse response) {
    this.request = request;
    this.response = response;
  }

  /** The format that the caller's {@code Accept} likes best; JSON if it has no wish. */
  public LiteralFormat acceptedFormat() {
    List<MediaType> accepted = accepted();
    if (accepted.isEmpty()) {
      return LiteralFormat.JSON;
    }
    return accepted.stream()
        .flatMap(type -> formatFor(type).stream())
        .findFirst()
        .orElseThrow(
            () ->
                new ResponseStatusException(
                    HttpStatus.NOT_ACCEPTABLE,
                    "Accept must allow one of "
                        + Arrays.stream(LiteralFormat.values())
                            .map(LiteralFormat::mediaType)
                            .toList()));
  }

  public boolean acceptsEvents() {
    return accepted().stream().anyMatch(MediaType.TEXT_EVENT_STREAM::equalsTypeAndSubtype);
  }

  public Reply status(HttpStatus status) {
    response.setStatus(status.value());
    return this;
  }

  public Reply header(String name, Object value) {
    response.setHeader(name, value.toString());
    return this;
  }

  /**
   * Sends the headers ahead of the body, so that writing fails if the client has gone. The first
   * write to a closed connection always succeeds: it only draws the reset that fails the second.
   */
  public Reply inTwoSteps(boolean wanted) {
    inTwoSteps = wanted;
    return this;
  }

  /** Sets {@code Location} to a path of this service. */
  public Reply location(String path) {
    return header(HttpHeaders.LOCATION, request.getContextPath() + path);
  }

  public void json(Object body) throws IOException {
    JSON.writeValue(stream(MediaType.APPLICATION_JSON_VALUE), body);
    finish();
  }

  public void text(String text) throws IOException {
    Writer writer = new OutputStreamWriter(stream("text/plain;charset=UTF-8"), UTF_8);
    writer.write(text);
    writer.flush();
  }

  public void literal(LiteralFormat format, Literal literal) throws IOException {
    format.checkHolds(literal.shape());
    String shape = literal.shape().toString();
    if (shape.length() <= LONGEST_SHAPE_HEADER) {
      header("Millrace-Shape", shape);
    }
    format.write(literal, stream(format.mediaType()));
    finish();
  }

  public OutputStream stream(String contentType) throws IOException {
    response.setContentType(contentType);
    if (inTwoSteps) {
      response.flushBuffer();
    }
    return response.getOutputStream();
  }

  private void finish() throws IOException {
    if (inTwoSteps) {
      response.flushBuffer();
    }
  }

  private static Optional<LiteralFormat> formatFor(MediaType type) {
    return type.includes(MediaType.APPLICATION_JSON) || "json".equals(type.getSubtypeSuffix())
        ? Optional.of(LiteralFormat.JSON)
        : LiteralFormat.ofMediaType(type.getType() + "/" + type.getSubtype());
  }

  /** Best first, and empty if anything will do. */
  private List<MediaType> accepted() {
    String header = request.getHeader(HttpHeaders.ACCEPT);
    if (header == null || header.equals(MediaType.ALL_VALUE)) {
      return List.of();
    }
    try {
      return MediaType.parseMediaTypes(header).stream()
          .filter(type -> type.getQualityValue() > 0)
          .sorted(
              Comparator.comparingDouble((MediaType type) -> -type.getQualityValue())
                  .thenComparing(MediaType::isWildcardSubtype))
          .toList();
    } catch (InvalidMediaTypeException e) {
      throw new ResponseStatusException(HttpStatus.BAD_REQUEST, "Accept cannot be read", e);
    }
  }
}
