package dev.millrace.server.api;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.millrace.engine.Engine;
import dev.millrace.engine.GivenArguments;
import dev.millrace.frontend.Program;
import dev.millrace.server.http.Exchange;
import dev.millrace.server.http.Options;
import dev.millrace.server.http.Payload;
import dev.millrace.tensor.MillraceException;
import dev.millrace.tensor.Shape;
import dev.millrace.tensor.format.Checkpoint;
import dev.millrace.tensor.format.Json;
import dev.millrace.tensor.format.JsonLiteralReader;
import dev.millrace.tensor.format.LiteralFormat;
import dev.millrace.tensor.format.Refusals;
import dev.millrace.tensor.format.UncheckedValue;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** A request about a program, read from any kind of body: JSON, bare text, a form or one file. */
final class ProgramRequest implements AutoCloseable {
  private static final Pattern NUMBERED_PART = Pattern.compile("arg(\\d{1,9})");

  /** The options whose value is JSON, also in a query or a form. */
  private static final List<String> STRUCTURED =
      List.of("arguments", "replicaArguments", "infeed", "infeed.value", "feedLoop");

  private final Exchange exchange;
  private final Options options;
  private final ProgramSource program;
  private final GivenArguments arguments = new GivenArguments();
  private final List<String> argumentFiles = new ArrayList<>();
  private @Nullable List<GivenArguments> replicaArguments;
  private @Nullable UncheckedValue infeedValue;

  /** Reads the whole of a request to run a program. */
  static ProgramRequest toExecute(Exchange exchange, Engine engine, Catalog catalog)
      throws IOException {
    return new ProgramRequest(exchange, engine, catalog, InvocationReader.OPTIONS, true);
  }

  /** Reads the whole request. {@code known} are the route's options, besides the program's. */
  static ProgramRequest toCompile(
      Exchange exchange, Engine engine, Catalog catalog, List<String> known) throws IOException {
    return new ProgramRequest(exchange, engine, catalog, known, false);
  }

  private ProgramRequest(
      Exchange exchange, Engine engine, Catalog catalog, List<String> known, boolean executes)
      throws IOException {
    this.exchange = exchange;
    this.options =
        exchange.query(
            Stream.concat(ProgramSource.OPTIONS.stream(), known.stream()).toArray(String[]::new));
    this.program = new ProgramSource(engine, catalog, options, exchange, executes);
    options.text("hlo").map(Program::of).ifPresent(program::set);
    if (options.text("hloBase64").isPresent()) {
      throw onlyInJson();
    }
    for (String name : STRUCTURED) {
      options
          .text(name)
          .ifPresent(text -> readField(name, new ByteArrayInputStream(text.getBytes(UTF_8))));
    }
    try {
      readBody(exchange.body());
    } catch (IOException | RuntimeException | Error e) {
      program.close();
      throw e;
    }
  }

  @Override
  public void close() {
    program.close();
  }

  Options options() {
    return options;
  }

  ProgramSource program() {
    return program;
  }

  GivenArguments arguments() {
    return arguments;
  }

  Optional<List<GivenArguments>> replicaArguments() {
    return Optional.ofNullable(replicaArguments);
  }

  Optional<UncheckedValue> infeedValue() {
    return Optional.ofNullable(infeedValue);
  }

  private void readBody(Payload body) throws IOException {
    if (body.isEmpty()) {
      return;
    }
    if (body.isMultipart()) {
      exchange.readParts(body, this::readPart);
      Checkpoint.checkShards(argumentFiles);
    } else if (program.isGiven() && (body.saysBinary() || !body.isJsonDocument())) {
      readArgumentFile(body);
    } else if (body.isJsonDocument()) {
      exchange.readJson(body.stream(), this::readFields);
    } else {
      program.set(exchange.readProgram(body));
    }
  }

  private void readFields(JsonParser json) {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      throw Refusals.unreadable(
          "the body must be a JSON object such as {\"hlo\": \"...\", \"arguments\": [...]}, or HLO"
              + " text, not "
              + Json.describe(json));
    }
    for (String name; (name = json.nextName()) != null; ) {
      json.nextToken();
      readField(name, json);
    }
  }

  private void readField(String name, InputStream in) {
    exchange.readJson(in, json -> readField(name, json));
  }

  private void readField(String name, JsonParser json) {
    options.checkKnown(name);
    if (json.currentToken() == null) {
      throw Refusals.unreadable(name + " is empty");
    }
    if (json.currentToken() == JsonToken.VALUE_NULL) {
      return;
    }
    switch (name) {
      case "hlo" -> program.set(Program.of(Json.string(json, name)));
      case "hloBase64" -> program.set(exchange.readBase64Program(json));
      case "dimensions" -> options.putSizes(name, json);
      case "arguments" -> arguments.read(json, exchange.budget());
      case "replicaArguments" -> readReplicaArguments(json);
      case "infeed", "feedLoop" -> readGroup(name, json);
      case "infeed.value" ->
          infeedValue = Refusals.at(name, new JsonLiteralReader(json, exchange.budget())::read);
      case "devices" -> options.putList(name, json);
      case "callers" -> options.putTexts(name, json);
      default -> options.put(name, json);
    }
  }

  private void readReplicaArguments(JsonParser json) {
    if (json.currentToken() != JsonToken.START_ARRAY || replicaArguments != null) {
      throw Refusals.invalid("replicaArguments must be one array, of one list for each replica");
    }
    List<GivenArguments> lists = new ArrayList<>();
    while (json.nextToken() != JsonToken.END_ARRAY) {
      exchange.budget().chargeValue();
      GivenArguments list = new GivenArguments();
      try {
        list.read(json, exchange.budget());
      } catch (MillraceException e) {
        throw Refusals.at("replica " + lists.size(), e);
      }
      lists.add(list);
    }
    replicaArguments = lists;
  }

  private void readGroup(String group, JsonParser json) {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      throw Refusals.invalid(group + " must be an object, not " + Json.describe(json));
    }
    options.putGroup(group);
    for (String field; (field = json.nextName()) != null; ) {
      json.nextToken();
      readField(group + "." + field, json);
    }
  }

  private void readPart(String name, Payload part) throws IOException {
    Matcher numbered = NUMBERED_PART.matcher(name);
    if (numbered.matches()) {
      int position = Integer.parseInt(numbered.group(1));
      arguments.put(position, readLiteral("argument " + position, part, rawShape(position)));
    } else if (name.equals("hlo")) {
      program.set(exchange.readProgram(part));
    } else if (name.equals("hloBase64")) {
      throw onlyInJson();
    } else if (name.equals("arguments") && Checkpoint.isIndex(part.fileName())) {
      // It comes along with the shards, whose own headers say the same.
      return;
    } else if (name.equals("arguments") && part.format(null) != LiteralFormat.JSON) {
      argumentFiles.add(Refusals.checkName(part.fileName()));
      readArgumentFile(part);
    } else if (STRUCTURED.contains(name)) {
      readField(name, part.stream());
    } else if (options.knows(name) && part.format(null) != LiteralFormat.SHAPED) {
      options.put(name, exchange.readText(part).strip());
    } else {
      String place = "argument " + Refusals.quote(Refusals.checkName(name));
      arguments.put(name, readLiteral(place, part, null));
    }
  }

  private static MillraceException onlyInJson() {
    return Refusals.invalid(
        "hloBase64 is a field of a JSON body; elsewhere, send the bytes as the part hlo or as the body");
  }

  private void readArgumentFile(Payload file) throws IOException {
    List<Shape> parameters = program.isGiven() ? program.parameters() : List.of();
    Shape only = parameters.size() == 1 ? parameters.getFirst() : null;
    arguments.putFile(readLiteral("arguments", file, only));
  }

  /** Compiling early lets raw bytes go straight to their place, with no copy in between. */
  private @Nullable Shape rawShape(int position) {
    if (!program.isGiven()) {
      return null;
    }
    List<Shape> parameters = program.parameters();
    return position < parameters.size() ? parameters.get(position) : null;
  }

  private UncheckedValue readLiteral(String place, Payload body, @Nullable Shape shape)
      throws IOException {
    try {
      return body.readLiteral(shape, exchange.budget());
    } catch (MillraceException e) {
      throw Refusals.at(place, e);
    }
  }
}
