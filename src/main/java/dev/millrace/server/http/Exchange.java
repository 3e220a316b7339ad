package dev.millrace.server.http;

import dev.millrace.engine.model.Caller;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.ReadBudget;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.Text;
import dev.millrace.tensor.format.UncheckedValue;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.security.Principal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.zip.GZIPInputStream;
import java.util.zip.InflaterInputStream;
import org.apache.commons.fileupload2.core.FileItemInput;
import org.apache.commons.fileupload2.core.FileItemInputIterator;
import org.apache.commons.fileupload2.jakarta.servlet6.JakartaServletDiskFileUpload;
import org.apache.commons.fileupload2.jakarta.servlet6.JakartaServletRequestContext;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ResponseStatusException;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;

/**
 * One request, as a controller method receives it. Its body is a stream, decompressed and held to
 * the limits as it is read.
 */
public final class Exchange implements AutoCloseable {

  /** The header of a request that another pod has passed on. It names the pod that is meant. */
  public static final String FORWARDED = "Millrace-Forwarded";

  /**
   * The header that holds the end of a page of outfeed, first from the job's pod to the one that
   * passes the page on, and back once the client has it, or negated if the client has gone.
   */
  public static final String DELIVERY = "Millrace-Delivery";

  private static final int GZIP_BUFFER_BYTES = 64 << 10;

  /** Text passes through growing buffers before it becomes a string. */
  private static final long HEAP_PER_CHARACTER = 4;

  /** Tools such as netcat close their side once they have sent, and still want a quick answer. */
  private static final Duration HANG_UP_GRACE = Duration.ofSeconds(2);

  /** Takes one part of a multipart body. */
  public interface PartReader {
    void read(String name, Payload part) throws IOException;
  }

  private final HttpServletRequest request;
  private final Reply reply;
  private final RequestLimits limits;
  private final RequestMemory.Lease memory;
  private @Nullable InputStream decompressor;
  private long bodyBytes;
  private long longestText;

  Exchange(
      HttpServletRequest request,
      HttpServletResponse response,
      RequestLimits limits,
      RequestMemory.Lease memory) {
    this.request = request;
    this.reply = new Reply(request, response);
    this.limits = limits;
    this.memory = memory;
  }

  /** The exchange of a request that has been admitted. */
  public static Optional<Exchange> of(HttpServletRequest request) {
    return Optional.ofNullable((Exchange) request.getAttribute(AdmissionFilter.EXCHANGE));
  }

  public Reply reply() {
    return reply;
  }

  public ReadBudget budget() {
    return memory;
  }

  /**
   * Says that nothing will read this request's values again, so that others may have the memory.
   */
  public void recycleValues() {
    memory.recycle();
  }

  /** The name of the caller, to whom its jobs and buffers belong; empty without tokens. */
  public String owner() {
    Principal principal = request.getUserPrincipal();
    return principal == null ? "" : principal.getName();
  }

  public Caller caller() {
    return new Caller(owner());
  }

  /**
   * Tells whether the client has hung up. Ask once the body has been read, and only while this
   * request's own thread neither reads nor writes.
   */
  public BooleanSupplier watchForHangUp() {
    BooleanSupplier hungUp = (BooleanSupplier) request.getAttribute(HangUpValve.HUNG_UP);
    long start = System.nanoTime();
    return () -> System.nanoTime() - start > HANG_UP_GRACE.toNanos() && hungUp.getAsBoolean();
  }

  public boolean isBodyRead() {
    try {
      return request.getInputStream().isFinished();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public boolean isForwarded() {
    return request.getHeader(FORWARDED) != null;
  }

  public boolean isHead() {
    return request.getMethod().equals("HEAD");
  }

  public @Nullable String header(String name) {
    return request.getHeader(name);
  }

  /** The query's parameters. Any that is not {@code known} is refused. */
  public Options query(String... known) {
    Options options = new Options(known);
    if (request.getQueryString() == null) {
      return options;
    }
    request
        .getParameterMap()
        .forEach(
            (name, values) -> {
              for (String value : values) {
                options.put(name, value);
              }
            });
    return options;
  }

  /** The option {@code wait}, cut to the limit. */
  public Duration patience(Options options, Duration absent) {
    Duration wait = options.duration("wait").orElse(absent);
    return wait.compareTo(limits.longestWait()) > 0 ? limits.longestWait() : wait;
  }

  /** The body, which can be asked for once. */
  public Payload body() throws IOException {
    long length = request.getContentLengthLong();
    limits.checkBodySize(length);
    InputStream in = decompressed(request.getInputStream());
    return new Payload(
        new MeteredInput(in, count -> limits.checkBodySize(bodyBytes += count)),
        request.getContentType(),
        null,
        decompressor == null ? length : -1);
  }

  /** Reads a body that is one JSON value. {@code reader} starts at its first token. */
  public void readJson(InputStream in, Consumer<JsonParser> reader) {
    try (JsonParser json = Json.parser(in, this::admitText)) {
      json.nextToken();
      reader.accept(json);
      Json.checkEnd(json);
    } catch (JacksonException e) {
      throw Json.refusal(e);
    }
  }

  /** Reads the literal that a body is, or one from each of its parts. */
  public List<UncheckedValue> readLiterals(Payload body, @Nullable Shape shape) throws IOException {
    if (!body.isMultipart()) {
      return List.of(body.readLiteral(shape, memory));
    }
    List<UncheckedValue> drafts = new ArrayList<>();
    readParts(body, (_, part) -> drafts.add(part.readLiteral(shape, memory)));
    return drafts;
  }

  public String readText(Payload body) throws IOException {
    return Text.read(asText(body));
  }

  public Program readProgram(Payload body) throws IOException {
    return Program.read(body.isBinaryProgram() ? body.stream() : asText(body), memory);
  }

  /** Reads the current string of a JSON body. */
  public Program readBase64Program(JsonParser json) {
    InputStream bytes = Refusals.at("hloBase64", new JsonLiteralReader(json, memory)::readBytes);
    try {
      Program program = Program.read(bytes, memory);
      admitText(program.format().isText() ? program.size() : 0);
      return program;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Streams the parts of a multipart body, in order. Nothing is written to disk. */
  public void readParts(Payload body, PartReader reader) throws IOException {
    FileItemInputIterator parts =
        new JakartaServletDiskFileUpload()
            .getItemIterator(
                new JakartaServletRequestContext(request) {
                  @Override
                  public InputStream getInputStream() {
                    return body.stream();
                  }
                });
    while (parts.hasNext()) {
      memory.chargeValue();
      FileItemInput part = parts.next();
      Payload content =
          new Payload(part.getInputStream(), part.getContentType(), part.getName(), -1);
      // A browser also sends the fields that were left blank.
      if (!content.isEmpty() || part.getContentType() != null || part.getName() != null) {
        reader.read(part.getFieldName(), content);
      }
    }
  }

  @Override
  public void close() throws IOException {
    memory.close();
    if (decompressor != null) {
      decompressor.close();
    }
  }

  private InputStream asText(Payload body) {
    long[] length = {0};
    return new MeteredInput(body.stream(), count -> admitText(length[0] += count));
  }

  private InputStream decompressed(InputStream in) throws IOException {
    String encoding = request.getHeader(HttpHeaders.CONTENT_ENCODING);
    return switch (encoding == null ? "identity" : encoding.strip().toLowerCase(Locale.ROOT)) {
      case "identity" -> in;
      case "gzip", "x-gzip" -> {
        decompressor = new GZIPInputStream(in, GZIP_BUFFER_BYTES);
        yield decompressor;
      }
      case "deflate" -> {
        decompressor = new InflaterInputStream(in);
        yield decompressor;
      }
      default ->
          throw new ResponseStatusException(
              HttpStatus.UNSUPPORTED_MEDIA_TYPE,
              "Content-Encoding "
                  + Refusals.quote(String.valueOf(encoding))
                  + " is not read: use gzip");
    };
  }

  /** Called as a string grows. Only a module's text is both long and kept. */
  private void admitText(long length) {
    if (length > limits.hloSize().toBytes()) {
      throw RequestLimits.tooLarge("the text", limits.hloSize().toBytes(), "hlo-size");
    }
    if (length > longestText) {
      memory.chargeHeap(HEAP_PER_CHARACTER * (length - longestText));
      longestText = length;
    }
  }
}
