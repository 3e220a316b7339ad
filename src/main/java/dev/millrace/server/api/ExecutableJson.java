package dev.millrace.server.api;

import dev.millrace.engine.Compilation;
import dev.millrace.engine.Executable;
import dev.millrace.status.PlacementReport;
import dev.millrace.tensor.Signature;
import java.util.List;
import java.util.Map;
import tools.jackson.core.JsonGenerator;

/** Shows executables, with the names that stand for them. */
record ExecutableJson(Map<String, String> idsByName) {
  void writeBrief(Executable executable, JsonGenerator json) {
    writeFields(executable, json.writeStartObject());
    json.writeEndObject();
  }

  void writeCompiled(Compilation compilation, JsonGenerator json) {
    writeFields(compilation.executable(), json.writeStartObject());
    json.writeBooleanProperty("cached", compilation.cached())
        .writeNumberProperty("compileMillis", compilation.compileMillis())
        .writeEndObject();
  }

  void writeWhole(Executable executable, JsonGenerator json) {
    writeFields(executable, json.writeStartObject());
    executable.placement().ifPresent(placement -> writePlacement(placement, json));
    json.writeEndObject();
  }

  private void writeFields(Executable executable, JsonGenerator json) {
    Signature signature = executable.signature();
    json.writeStringProperty("id", executable.id())
        .writeStringProperty("module", executable.module().name())
        .writeStringProperty("platform", executable.platform())
        .writeBooleanProperty("runHloPasses", executable.options().runHloPasses());
    List<String> names =
        idsByName.keySet().stream()
            .filter(it -> executable.id().equals(idsByName.get(it)))
            .toList();
    writeTexts("names", names, json);
    writeTexts("parameters", signature.parameters(), json);
    writeTexts("parameterNames", signature.parameterNames(), json);
    json.writeStringProperty("result", signature.result().toString());
    writeTexts("infeeds", signature.infeeds(), json);
    writeTexts("outfeeds", signature.outfeeds(), json);
    json.writeNumberProperty("replicaCount", executable.module().replicaCount())
        .writeNumberProperty("partitionCount", executable.module().partitionCount())
        .writeNumberProperty("kernelCount", executable.kernelCount())
        .writeNumberProperty("flops", (long) executable.flops())
        .writeNumberProperty("peakMemoryBytes", executable.peakBytes());
  }

  private static void writePlacement(PlacementReport placement, JsonGenerator json) {
    json.writeObjectPropertyStart("placement")
        .writeNumberProperty("copiesBefore", placement.copiesBefore())
        .writeNumberProperty("copiesAfter", placement.copiesAfter())
        .writeArrayPropertyStart("clusters");
    for (PlacementReport.Cluster cluster : placement.clusters()) {
      json.writeStartObject()
          .writeStringProperty("computation", cluster.computation())
          .writeStringProperty("side", cluster.onHost() ? "host" : "device");
      writeTexts("instructions", cluster.instructions(), json);
      json.writeEndObject();
    }
    json.writeEndArray().writeEndObject();
  }

  private static void writeTexts(String name, List<?> items, JsonGenerator json) {
    json.writeArrayPropertyStart(name);
    items.forEach(item -> json.writeString(item.toString()));
    json.writeEndArray();
  }
}
