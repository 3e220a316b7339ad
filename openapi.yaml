# For generated clients, which send what they were not told to: an optional array in a request is
# nullable, and no field of a request has a `default` unless it may always be sent.
openapi: 3.0.3
info:
  title: Millrace
  version: 0.1.0
  description: |
    Compiles and runs XLA's HLO. Start with **POST /executions**: every example runs as it stands.

    A body may be compressed with `Content-Encoding: gzip`. A field or option that a route does
    not know is refused. Every error is an RFC 9457 problem with a stable `code`.
  license:
    name: Apache-2.0
    url: https://www.apache.org/licenses/LICENSE-2.0
servers:
  - url: /
security:
  - {}
  - bearer: []
tags:
  - {name: Executions, description: Run a module.}
  - {name: Executables, description: "Compile, name and inspect modules."}
  - {name: Models, description: "Versions, rollback and who may call."}
  - {name: Jobs, description: Feed and read a program while it runs.}
  - {name: Buffers, description: Values that stay on a device.}
  - {name: Devices, description: "Memory, streams and transfers."}
  - name: Inference
    description: >-
      Models under the Open Inference Protocol (KServe v2). Each model route also
      answers below `/v2/models/{name}/versions/{version}`.

paths:
  /executions:
    post:
      tags: [Executions]
      operationId: execute
      summary: Compile a module, or take a compiled one, and run it
      description: >-
        Every field of the JSON body can also be a query parameter, which is how bare HLO text and
        multipart bodies give them. With `executable` in the query, the body may be one file of
        arguments. The reply is a job if the module has infeed or outfeed, or if `async` is set.
      parameters:
        - {name: executable, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Platform"
        - {name: random, in: query, schema: {type: boolean}}
        - {name: repeat, in: query, schema: {type: integer, minimum: 1}}
        - {name: output, in: query, schema: {$ref: "#/components/schemas/Output"}}
        - {name: Prefer, in: header, description: "`respond-async` makes a job.", schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ExecutionRequest"}
            examples:
              matrix:
                summary: A matrix times a vector
                value:
                  hlo: |
                    HloModule layer
                    ENTRY main {
                      w = f32[2,2] parameter(0)
                      x = f32[2] parameter(1)
                      ROOT y = f32[2] dot(w, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
                    }
                  arguments: [[[1, 2], [3, 4]], [10, 1]]
              timing:
                summary: Time a product on random arguments, and compare it with the reference
                value:
                  hlo: |
                    HloModule square
                    ENTRY main {
                      a = f32[64,64] parameter(0)
                      ROOT b = f32[64,64] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
                    }
                  random: true
                  repeat: 5
                  compare: true
                  output: summary
              replicas:
                summary: A sum over two replicas
                value:
                  hlo: |
                    HloModule total
                    add {
                      a = f32[] parameter(0)
                      b = f32[] parameter(1)
                      ROOT sum = f32[] add(a, b)
                    }
                    ENTRY main {
                      x = f32[2] parameter(0)
                      ROOT y = f32[2] all-reduce(x), replica_groups={}, to_apply=add
                    }
                  platform: cpu
                  replicaArguments: [[[1, 2]], [[10, 20]]]
              feed:
                summary: A job that doubles the value that the server feeds it
                value:
                  hlo: |
                    HloModule double
                    ENTRY main {
                      start = token[] after-all()
                      fed = (f32[2], token[]) infeed(start)
                      x = f32[2] get-tuple-element(fed), index=0
                      taken = token[] get-tuple-element(fed), index=1
                      y = f32[2] add(x, x)
                      ROOT sent = token[] outfeed(y, taken), outfeed_shape=f32[2]
                    }
                  infeed: {value: [1, 2], steps: 1}
              nan:
                summary: Where a NaN comes from
                value:
                  hlo: |
                    HloModule entropy
                    ENTRY main {
                      p = f32[2] parameter(0)
                      logarithm = f32[2] log(p)
                      ROOT term = f32[2] multiply(p, logarithm)
                    }
                  arguments: [[0.5, 0]]
                  findNonFinite: true
          text/plain:
            schema: {type: string}
            example: |
              HloModule squares
              ENTRY main {
                i = s32[5] iota(), iota_dimension=0
                ROOT squares = s32[5] multiply(i, i)
              }
          multipart/form-data:
            schema:
              type: object
              description: >-
                `hlo` or `executable`, then `arg0`, `arg1`, ... or parts named after parameters,
                each a literal in any format; or `arguments` as npz, safetensors or JSON.
              # With named properties, openapi-generator imports a class that it does not write.
              additionalProperties: {type: string, format: binary}
      responses:
        "200":
          description: >-
            The results. A binary reply holds their arrays in order, named `arr_0`, `arr_1`, ...
            where the format has names, and the rest in `Millrace-*` headers.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Execution"}
            application/octet-stream: {schema: {$ref: "#/components/schemas/File"}}
            application/x-millrace-literal: {schema: {$ref: "#/components/schemas/File"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/File"}}
            application/x-npz: {schema: {$ref: "#/components/schemas/File"}}
            application/x-safetensors: {schema: {$ref: "#/components/schemas/File"}}
            application/x-protobuf: {schema: {$ref: "#/components/schemas/File"}}
        "202":
          description: A job has begun, and has an `id`.
          headers:
            Location: {schema: {type: string}}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Execution"}
        default: {$ref: "#/components/responses/Problem"}

  /executables:
    post:
      tags: [Executables]
      operationId: compile
      summary: Compile a module, and with a name publish it as a model's next version
      description: Takes the same kinds of body as `POST /executions`.
      parameters:
        - $ref: "#/components/parameters/Platform"
        - {name: name, in: query, schema: {type: string}}
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/CompileRequest"}
            examples:
              named:
                summary: A model named "layer", with its weights bound to the name
                value:
                  name: layer
                  hlo: |
                    HloModule layer
                    ENTRY main {
                      w = f32[2,2] parameter(0)
                      x = f32[2] parameter(1)
                      ROOT y = f32[2] dot(w, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
                    }
                  arguments: {w: [[1, 2], [3, 4]]}
          text/plain:
            schema: {type: string}
            example: |
              HloModule negate
              ENTRY main {
                x = f32[2] parameter(0)
                ROOT y = f32[2] negate(x)
              }
      responses:
        "200":
          description: The executable.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Executable"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [Executables]
      operationId: listExecutables
      summary: List the caller's cached executables
      responses:
        "200":
          description: The least recently used first.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Executable"}}
        default: {$ref: "#/components/responses/Problem"}
  /executables/{id}:
    parameters:
      - $ref: "#/components/parameters/ExecutableId"
    get:
      tags: [Executables]
      operationId: getExecutable
      summary: Signature, cost and placement
      parameters:
        - $ref: "#/components/parameters/Version"
      responses:
        "200":
          description: The executable.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Executable"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Executables]
      operationId: deleteExecutable
      summary: Forget an executable by its id, or delete a model by its name
      responses:
        "204": {description: Done. Executions and other models that use it go on.}
        default: {$ref: "#/components/responses/Problem"}
  /executables/{id}/hlo:
    get:
      tags: [Executables]
      operationId: getHlo
      summary: The module as text
      parameters:
        - $ref: "#/components/parameters/ExecutableId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Stage"
        - $ref: "#/components/parameters/Dimensions"
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}
  /executables/{id}/graph:
    get:
      tags: [Executables]
      operationId: getGraph
      summary: The module as nodes and edges
      parameters:
        - $ref: "#/components/parameters/ExecutableId"
        - $ref: "#/components/parameters/Version"
        - $ref: "#/components/parameters/Stage"
        - $ref: "#/components/parameters/Dimensions"
        - {name: format, in: query, schema: {type: string, enum: [json, dot], default: json}}
      responses:
        "200":
          description: The graph, as JSON or for Graphviz.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Graph"}
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /executables/{id}/code:
    get:
      tags: [Executables]
      operationId: getCode
      summary: The generated code, also for a platform that has no device here
      parameters:
        - $ref: "#/components/parameters/ExecutableId"
        - $ref: "#/components/parameters/Version"
        - {name: platform, in: query, schema: {type: string, enum: [cpu, cuda]}}
        - $ref: "#/components/parameters/Dimensions"
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}

  /models:
    get:
      tags: [Models]
      operationId: listModels
      summary: List the models that the caller may call
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Model"}}
        default: {$ref: "#/components/responses/Problem"}
  /models/{name}:
    parameters:
      - $ref: "#/components/parameters/ModelName"
    get:
      tags: [Models]
      operationId: getModel
      summary: Owner, callers and versions
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        default: {$ref: "#/components/responses/Problem"}
    patch:
      tags: [Models]
      operationId: updateModel
      summary: Roll back or forward, or change who may call
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ModelUpdate"}
            example: {serving: 1}
      responses:
        "200":
          description: The model after the change.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Models]
      operationId: deleteModel
      summary: Delete a model with all its versions
      responses:
        "204": {description: Deleted. Calls and jobs that have begun go on.}
        default: {$ref: "#/components/responses/Problem"}
  /models/{name}/versions/{version}:
    parameters:
      - $ref: "#/components/parameters/ModelName"
      - {name: version, in: path, required: true, schema: {type: integer}}
    delete:
      tags: [Models]
      operationId: deleteModelVersion
      summary: Delete a version that does not serve
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Problem"}
  /jobs:
    get:
      tags: [Jobs]
      operationId: listJobs
      summary: List your jobs, without their results
      responses:
        "200":
          description: The oldest first.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Job"}}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      tags: [Jobs]
      operationId: getJob
      summary: State, progress and results
      description: >-
        A binary `Accept` gives the results alone, or a 409 if there are none. In a cluster, a job
        whose pod has died is `FAILED` with the problem `pod-lost`, and has no replicas.
      parameters:
        - {name: wait, in: query, description: Holds the reply until the job ends., schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/HostOutput"
      responses:
        "200":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Jobs]
      operationId: deleteJob
      summary: Cancel a live job, or forget one that has ended
      responses:
        "200":
          description: Cancelled. The job and its outfeed stay readable.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "204": {description: Forgotten.}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/cancel:
    post:
      tags: [Jobs]
      operationId: cancelJob
      summary: Cancel a job, and never forget it
      description: Safe to repeat, also on a job that has ended.
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200":
          description: The job. Its state and outfeed stay readable.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/state:
    get:
      tags: [Jobs]
      operationId: getJobState
      summary: The state of the job's loop between two steps
      description: >-
        It can be read while the job runs or waits, and after any end. A binary `Accept` gives the
        value, with the step in `Millrace-Step`. A module whose feeds do not lie in one outermost
        loop is a 422 that says why.
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: replica, in: query, schema: {type: integer, minimum: 0, default: 0}}
        - {name: output, in: query, schema: {$ref: "#/components/schemas/Output"}}
      responses:
        "200":
          description: The loop's variables, as a tuple, after exactly `step` steps.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LoopState"}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/infeed:
    parameters:
      - $ref: "#/components/parameters/Id"
    post:
      tags: [Jobs]
      operationId: feed
      summary: Feed one literal, or several as {"values":[...]}
      description: >-
        A queue that is still full after `wait` is a 429 with `Retry-After` and `nextStep`. A shape
        that no infeed takes is a 422, and the job lives on.
      parameters:
        - {name: replica, in: query, description: "Absent, every replica gets the values.", schema: {type: integer, minimum: 0}}
        - name: step
          in: query
          description: That of the first value, from 0. An accepted step is not fed twice, and a gap is a 409.
          schema: {type: integer, format: int64, minimum: 0}
        - {name: wait, in: query, description: "How long to wait for room. Default: 5s.", schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/Shape"
      requestBody: {$ref: "#/components/requestBodies/Literal"}
      responses:
        "200":
          description: The values are on the device, and if the job is durable on the disk.
          content:
            application/json:
              schema:
                type: object
                required: [nextStep]
                properties:
                  nextStep: {type: integer, format: int64}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Jobs]
      operationId: closeInfeed
      summary: Say that no more values will come
      responses:
        "204": {description: "An endless feed loop succeeds with its state. Any other program that needs another value fails with `infeed-exhausted`."}
        default: {$ref: "#/components/responses/Problem"}
  /jobs/{id}/outfeed:
    get:
      tags: [Jobs]
      operationId: poll
      summary: Read outfeed
      description: >-
        `from` acknowledges what lies before it, and asking again gives the same values. Without
        it, a poll gets the values that no such poll has got; they stay readable by `from` until
        the budget needs their room. An index that has been released is a
        410. A binary `Accept` gives one value, with the other fields in `Millrace-*` headers, or
        a 204. `text/event-stream` gives one event for each value and then the event `done`.
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: from, in: query, schema: {type: integer, format: int64, minimum: 0}}
        - {name: peek, in: query, description: "Reads what is still held, from the oldest unless `from` is given. It acknowledges nothing and moves no cursor.", schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 1000}}
        - {name: wait, in: query, description: How long to wait for a first value., schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/HostOutput"
        - {name: Last-Event-ID, in: header, description: Events resume after this index., schema: {type: integer, format: int64}}
      responses:
        "200":
          description: Consecutive values.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/OutfeedPage"}
            text/event-stream:
              schema: {type: string}
        "204": {description: A binary poll found no value.}
        default: {$ref: "#/components/responses/Problem"}

  /buffers:
    post:
      tags: [Buffers]
      operationId: upload
      summary: Upload a literal, or all the arrays of an npz or safetensors file
      parameters:
        - $ref: "#/components/parameters/Platform"
        - {name: device, in: query, description: "Such as `cpu:3`. Default: the platform's first.", schema: {type: string}}
        - $ref: "#/components/parameters/Shape"
      requestBody: {$ref: "#/components/requestBodies/Literal"}
      responses:
        "201":
          description: The buffer; for a file of named arrays, `buffers`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Buffer"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      tags: [Buffers]
      operationId: listBuffers
      summary: List your buffers
      responses:
        "200":
          description: In no order.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Buffer"}}
        default: {$ref: "#/components/responses/Problem"}
  /buffers/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
    get:
      tags: [Buffers]
      operationId: download
      summary: Download a buffer's value
      parameters:
        - $ref: "#/components/parameters/HostOutput"
      responses:
        "200":
          description: The value.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Literal"}
            application/octet-stream: {schema: {$ref: "#/components/schemas/File"}}
            application/x-millrace-literal: {schema: {$ref: "#/components/schemas/File"}}
            application/x-npy: {schema: {$ref: "#/components/schemas/File"}}
            application/x-npz: {schema: {$ref: "#/components/schemas/File"}}
            application/x-safetensors: {schema: {$ref: "#/components/schemas/File"}}
            application/x-protobuf: {schema: {$ref: "#/components/schemas/File"}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      tags: [Buffers]
      operationId: deleteBuffer
      summary: Delete a buffer
      responses:
        "204": {description: Its memory is freed when the last execution that uses it has ended.}
        default: {$ref: "#/components/responses/Problem"}

  /devices:
    get:
      tags: [Devices]
      operationId: listDevices
      summary: The devices of every usable platform
      responses:
        "200":
          description: As of now.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Device"}}
        default: {$ref: "#/components/responses/Problem"}

  /v2:
    get:
      tags: [Inference]
      operationId: serverMetadata
      summary: The server's name, version and extensions
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
  /v2/health/live:
    get:
      tags: [Inference]
      operationId: serverLive
      summary: Whether the server is live
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/health/ready:
    get:
      tags: [Inference]
      operationId: serverReady
      summary: Whether the server takes requests
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/{name}:
    get:
      tags: [Inference]
      operationId: modelMetadata
      summary: A model's inputs and outputs
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/{name}/config:
    get:
      tags: [Inference]
      operationId: modelConfiguration
      summary: The same as Triton's model configuration
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/{name}/ready:
    get:
      tags: [Inference]
      operationId: modelReady
      summary: Whether a model would answer a call
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/stats:
    get:
      tags: [Inference]
      operationId: allModelStatistics
      summary: What each version of each model has done on this server
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/{name}/stats:
    get:
      tags: [Inference]
      operationId: modelStatistics
      summary: What each version of a model has done on this server
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/models/{name}/infer:
    post:
      tags: [Inference]
      operationId: infer
      summary: Run a model
      description: The example needs the model that the example of `POST /executables` names.
      parameters:
        - $ref: "#/components/parameters/ModelName"
        - name: Inference-Header-Content-Length
          in: header
          description: >-
            The length of the JSON, when the bytes of inputs follow it. With 0 the body is the bytes
            of the model's one input, and all outputs come as bytes.
          schema: {type: integer}
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: true}
            example:
              inputs:
                - {name: x, datatype: FP32, shape: [2], data: [10, 1]}
          application/octet-stream: {schema: {$ref: "#/components/schemas/File"}}
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/repository/index:
    post:
      tags: [Inference]
      operationId: repositoryIndex
      summary: Each version of each model, and its state
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ready: {type: boolean, description: Lists only the versions that are ready.}
            example: {ready: true}
      responses:
        "200":
          description: One entry for each version.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, version, state, reason]
                  properties:
                    name: {type: string}
                    version: {type: string}
                    state: {type: string, enum: [READY, LOADING, UNAVAILABLE]}
                    reason: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v2/repository/models/{name}/load:
    post:
      tags: [Inference]
      operationId: repositoryLoad
      summary: Wait until a model is loaded
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        "200": {$ref: "#/components/responses/Protocol"}
        default: {$ref: "#/components/responses/Problem"}
  /v2/repository/models/{name}/unload:
    post:
      tags: [Inference]
      operationId: repositoryUnload
      summary: Always refused, since a model serves until it is deleted
      parameters:
        - $ref: "#/components/parameters/ModelName"
      responses:
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: Needed when the operator has configured tokens or JWT.

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    ExecutableId: {name: id, in: path, required: true, description: An id or a name., schema: {type: string}, example: layer}
    Version: {name: version, in: query, description: Of a model., schema: {type: integer}}
    ModelName: {name: name, in: path, required: true, schema: {type: string}, example: layer}
    Platform: {name: platform, in: query, schema: {$ref: "#/components/schemas/Platform"}}
    Stage: {name: stage, in: query, schema: {type: string, enum: [original, optimized], default: optimized}}
    Dimensions: {name: dimensions, in: query, description: "Symbolic sizes, such as `b=4,n=128`. Default: small ones.", schema: {type: string}}
    HostOutput: {name: output, in: query, schema: {type: string, enum: [data, base64, summary]}}
    Shape:
      name: shape
      in: query
      description: For raw bytes and bare arrays, where nothing else gives them one.
      schema: {type: string}

  requestBodies:
    Literal:
      required: true
      content:
        application/json:
          schema: {$ref: "#/components/schemas/GivenLiteral"}
          example: {shape: "f32[2]", data: [1, 2]}
        application/octet-stream: {schema: {$ref: "#/components/schemas/File"}}
        application/x-millrace-literal: {schema: {$ref: "#/components/schemas/File"}}
        application/x-npy: {schema: {$ref: "#/components/schemas/File"}}
        application/x-npz: {schema: {$ref: "#/components/schemas/File"}}
        application/x-safetensors: {schema: {$ref: "#/components/schemas/File"}}
        application/x-protobuf: {schema: {$ref: "#/components/schemas/File"}}

  responses:
    Problem:
      description: >-
        400 unreadable, 401 no token, 403 a foreign Origin or Host, or not the owner, 404 unknown id, 409 wrong state,
        410 gone, 413 past a size limit, 422 invalid or unsupported, 429 busy (with `Retry-After`),
        503 no such device or shutting down, 504 past `timeout`. In a cluster, also 503 while a pod
        does not answer, and 410 `pod-lost` for what a pod held that has died.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    Protocol:
      description: As the Open Inference Protocol defines it.
      content:
        application/json:
          schema: {type: object, additionalProperties: true}

  schemas:
    File: {type: string, format: binary}
    Duration: {type: string, description: "A number and a unit, such as `500ms`, `30s` or `2m`."}
    Platform:
      type: string
      enum: [cpu, cuda, reference]
      description: "Default: `cuda` when usable, else `cpu`. One that is asked for never falls back."
    Output: {type: string, enum: [data, base64, buffers, summary]}
    JobState: {type: string, enum: [QUEUED, RUNNING, SUCCEEDED, FAILED, CANCELLED]}
    Texts: {type: array, items: {type: string}}
    Numbers: {type: array, items: {type: integer}}

    Literal:
      type: object
      description: An array (`shape` with `data`, `base64` or a summary), a `tuple`, a `buffer`, or `token[]`.
      properties:
        shape: {type: string, example: "f32[2,2]"}
        data:
          description: >-
            Row-major; nested in replies, nested or flat in requests. "NaN", "Infinity" and
            "-Infinity" are strings, and a complex number is [re, im].
        base64: {type: string, description: "Row-major and little-endian; types narrower than a byte take one each."}
        tuple: {type: array, items: {$ref: "#/components/schemas/Literal"}}
        buffer: {type: string}
        min: {description: Without NaNs; null if nothing else is left. Complex numbers count by magnitude.}
        max: {description: As `min`.}
        mean: {description: As `min`.}
        nanCount: {type: integer, format: int64}
    GivenLiteral:
      description: A Literal, or bare data such as `[[1,2],[3,4]]` or `3.5`, which takes the shape of its use.
    Arguments:
      description: An array of one GivenLiteral for each parameter, or an object of them by parameter name.

    FeedLoop:
      type: object
      description: Wraps a step `(state, batch) -> (state, output)` in a loop over infeed and outfeed.
      required: [state]
      properties:
        state: {type: integer, minimum: 0, description: How many leading parameters and results are the state.}
        steps: {type: integer, format: int64, minimum: -1, default: -1, description: -1 is endless.}
    CompileRequest:
      type: object
      properties:
        hlo: {type: string, description: HLO or StableHLO text.}
        hloBase64: {type: string, format: byte, description: "Instead of `hlo`: a `jax.export` file, a StableHLO artifact or an HLO proto."}
        executable: {type: string, description: "Instead of `hlo`: an id, or a model, whose weights come along."}
        version: {type: integer, description: Of the model in `executable`.}
        platform: {$ref: "#/components/schemas/Platform"}
        runHloPasses: {type: boolean, description: "Default: true."}
        feedLoop: {$ref: "#/components/schemas/FeedLoop"}
        random: {type: boolean, description: "Fills constants that were printed as `{...}`."}
        seed: {type: integer, format: int64}
        name: {type: string, description: "Publishes the next version of this model, with `arguments` as its weights."}
        callers: {$ref: "#/components/schemas/Callers"}
        batching: {type: boolean, description: False runs each request by itself.}
        arguments: {$ref: "#/components/schemas/Arguments"}
    ExecutionRequest:
      type: object
      properties:
        hlo: {type: string, description: HLO or StableHLO text.}
        hloBase64: {type: string, format: byte, description: "Instead of `hlo`: a `jax.export` file, a StableHLO artifact or an HLO proto."}
        executable: {type: string, description: "Instead of `hlo`: an id or a model's name."}
        version: {type: integer, description: "Of the model. Default: the one that serves."}
        arguments: {$ref: "#/components/schemas/Arguments"}
        replicaArguments:
          type: array
          nullable: true
          description: Instead of `arguments`, which every replica gets.
          items: {$ref: "#/components/schemas/Arguments"}
        random: {type: boolean, description: "Generates the arguments that are missing, and constants printed as `{...}`."}
        dimensions:
          type: object
          nullable: true
          description: "Symbolic sizes that no argument gives, such as `{\"b\":4}`."
          additionalProperties: {type: integer, format: int64, minimum: 0}
        seed: {type: integer, format: int64, description: "For `random`, random infeed and `rng`."}
        replicas:
          type: integer
          minimum: 1
          description: "Default: the length of `replicaArguments`, else what the module says."
        devices:
          type: array
          nullable: true
          description: The device of each replica, such as `cpu:3`.
          items: {type: string}
        platform: {$ref: "#/components/schemas/Platform"}
        runHloPasses: {type: boolean, description: "Default: true."}
        feedLoop: {$ref: "#/components/schemas/FeedLoop"}
        infeed:
          type: object
          description: Makes the server feed each replica.
          required: [steps]
          properties:
            value: {$ref: "#/components/schemas/GivenLiteral"}
            random: {type: boolean}
            steps: {type: integer, format: int64, minimum: -1, description: -1 is endless.}
        output: {$ref: "#/components/schemas/Output"}
        repeat: {type: integer, minimum: 1}
        compare: {type: boolean, description: Also runs on `reference`.}
        findNonFinite: {type: boolean, description: Finds the instructions that made a NaN and an infinity that reach the result.}
        profile: {type: boolean, description: "Times the kernels one by one, which is slower."}
        timeout: {$ref: "#/components/schemas/Duration"}
        async: {type: boolean}
        durable: {type: boolean, description: "Makes a job that survives a crash: what its infeed has acknowledged is on the disk."}

    Execution:
      type: object
      description: Results, or a job as it begins. It is one schema because a generated client has one type for both.
      required: [executable, cached, platform]
      properties:
        id: {type: string, description: Of a job.}
        durable: {type: boolean}
        state: {$ref: "#/components/schemas/JobState"}
        replicas: {type: array, items: {$ref: "#/components/schemas/Progress"}}
        problem:
          nullable: true
          allOf:
            - $ref: "#/components/schemas/Problem"
        executable: {type: string}
        version: {type: integer, description: If the request named a model.}
        cached: {type: boolean}
        platform: {$ref: "#/components/schemas/Platform"}
        results: {type: array, nullable: true, description: One for each replica., items: {$ref: "#/components/schemas/Literal"}}
        timings: {$ref: "#/components/schemas/Timings"}
        comparison: {$ref: "#/components/schemas/Comparison"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        profile: {$ref: "#/components/schemas/Profile"}
    Timings:
      type: object
      required: [compileMillis, executeMillis]
      properties:
        compileMillis: {type: number}
        executeMillis: {type: array, description: One for each repeat., items: {type: number}}
    Comparison:
      type: array
      description: The largest difference from `reference`, for each array of each replica's result.
      items:
        type: object
        properties:
          replica: {type: integer}
          leaf: {type: integer}
          maxAbsoluteDifference: {description: A number or "Infinity".}
          maxRelativeDifference: {description: A number or "Infinity".}
          position: {type: integer, format: int64, description: Row-major.}
    Finding:
      type: object
      description: The first instruction at which `findNonFinite` or `compare` saw something go wrong, or a Python callback that was reached.
      properties:
        kind: {type: string, enum: [nan, infinity, divergence, callback]}
        replica: {type: integer}
        instruction: {type: string}
        opcode: {type: string}
        shape: {type: string}
        line: {type: integer}
        column: {type: integer}
        source: {type: string, description: "Where the framework traced it, such as `model.py:12`."}
        operands: {type: array, items: {$ref: "#/components/schemas/Literal"}}
        omitted: {type: integer, format: int64, description: Further callbacks that the replica reached and that are not listed.}
    Profile:
      type: object
      description: Saved as a file, this object is a Chrome trace that Perfetto opens.
      properties:
        traceEvents: {type: array, items: {type: object, additionalProperties: true}}
        omittedEvents: {type: integer, format: int64}
        kernels:
          type: array
          description: The slowest first, each with its median over the repeats.
          items:
            type: object
            properties:
              name: {type: string}
              main: {$ref: "#/components/schemas/MainInstruction"}
              launches: {type: integer, format: int64}
              millis: {type: number}
              flopsPerSecond: {type: number}
              bytesPerSecond: {type: number}
              lines: {$ref: "#/components/schemas/Numbers"}

    Executable:
      type: object
      required: [id, parameters, result]
      properties:
        id: {type: string, description: A hash of the program and its options.}
        cached: {type: boolean, description: In the reply to a compilation.}
        compileMillis: {type: number, description: In the reply to a compilation.}
        version: {type: integer, description: In the reply to publishing.}
        unused:
          type: array
          description: In the reply to publishing, the entries of its files that name no parameter.
          items: {type: string}
        module: {type: string}
        platform: {$ref: "#/components/schemas/Platform"}
        runHloPasses: {type: boolean}
        names: {$ref: "#/components/schemas/Texts"}
        parameters: {$ref: "#/components/schemas/Texts"}
        parameterNames: {$ref: "#/components/schemas/Texts"}
        result: {type: string}
        resultNames: {$ref: "#/components/schemas/Texts"}
        infeeds: {$ref: "#/components/schemas/Texts"}
        outfeeds: {$ref: "#/components/schemas/Texts"}
        replicaCount: {type: integer}
        partitionCount: {type: integer}
        kernelCount: {type: integer, format: int64}
        flops: {type: integer, format: int64}
        peakMemoryBytes: {type: integer, format: int64, description: "For one replica, arguments and results included."}
        placement:
          type: object
          description: For a single executable of a platform that compiles.
          properties:
            copiesBefore: {type: integer, description: Device-to-host copies without declustering.}
            copiesAfter: {type: integer}
            clusters:
              type: array
              items:
                type: object
                properties:
                  computation: {type: string}
                  side: {type: string, enum: [host, device]}
                  instructions: {$ref: "#/components/schemas/Texts"}
    Callers:
      type: array
      nullable: true
      description: The principals that may call a model besides its owner, or `["*"]` for all.
      items: {type: string}
    ModelUpdate:
      type: object
      properties:
        serving: {type: integer}
        callers: {$ref: "#/components/schemas/Callers"}
    Model:
      type: object
      required: [name, callers, versions]
      properties:
        name: {type: string}
        owner: {type: string, nullable: true, description: Null for a name from a store of format 1.}
        callers: {$ref: "#/components/schemas/Callers"}
        serving: {type: integer, nullable: true, description: Null if its folder has no good version.}
        versions:
          type: array
          items:
            type: object
            properties:
              version: {type: integer}
              executable: {type: string}
              weightBytes: {type: integer, format: int64}
              batching: {type: boolean}
              runsAlone: {type: string, description: Why its requests do not share runs although batching is on.}
              state: {type: string, enum: [loaded, loading, stored, failed]}
              problem: {type: string, description: Why it failed to load.}
        rejected:
          type: array
          description: The versions in its folder that cannot be served.
          items:
            type: object
            properties:
              version: {type: integer}
              problem: {type: string}
        statistics:
          type: object
          description: Of its versions together, since this process started.
          properties:
            requests: {type: integer, format: int64}
            executions: {type: integer, format: int64}
    Graph:
      type: object
      properties:
        entry: {type: integer, description: An index into `computations`.}
        computations:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              root: {type: integer}
              nodes:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: integer}
                    name: {type: string}
                    opcode: {type: string}
                    shape: {type: string}
                    line: {type: integer}
                    operands: {$ref: "#/components/schemas/Numbers"}
                    calls: {$ref: "#/components/schemas/Numbers"}
                    sides: {type: array, items: {type: string, enum: [host, device]}}
        kernels:
          type: array
          description: Each with the lines and the nodes that were fused into it, and the indices of the kernels that it reads from.
          items:
            type: object
            properties:
              name: {type: string, description: As in a profile.}
              kind: {type: string}
              main: {$ref: "#/components/schemas/MainInstruction"}
              lines: {$ref: "#/components/schemas/Numbers"}
              nodes: {$ref: "#/components/schemas/Numbers"}
              inputs: {$ref: "#/components/schemas/Numbers"}
    MainInstruction:
      type: object
      description: The instruction that a kernel is known by. What is unknown is empty.
      properties:
        name: {type: string}
        opcode: {type: string}
        shape: {type: string}
        line: {type: integer, description: "In a computation that several calls share, the line of the call."}
        layer: {type: string, description: "The scopes that it was traced in, or else the name of a product's weight."}
        source: {type: string, description: "Such as `model.py:12`."}

    Job:
      type: object
      required: [id, state, replicas]
      properties:
        id: {type: string}
        state: {$ref: "#/components/schemas/JobState"}
        durable: {type: boolean}
        executable: {type: string}
        version: {type: integer, description: If the request named a model.}
        cached: {type: boolean}
        platform: {$ref: "#/components/schemas/Platform"}
        replicas: {type: array, items: {$ref: "#/components/schemas/Progress"}}
        problem:
          nullable: true
          allOf:
            - $ref: "#/components/schemas/Problem"
        results: {type: array, nullable: true, items: {$ref: "#/components/schemas/Literal"}}
        timings: {$ref: "#/components/schemas/Timings"}
        comparison: {$ref: "#/components/schemas/Comparison"}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        profile: {$ref: "#/components/schemas/Profile"}
    LoopState:
      type: object
      required: [step, value]
      properties:
        step: {type: integer, format: int64}
        value: {$ref: "#/components/schemas/Literal"}
    Progress:
      type: object
      properties:
        device: {type: string}
        infeedSteps: {type: integer, format: int64}
        outfeedSteps: {type: integer, format: int64}
        waitingOn: {type: string, nullable: true, description: "The infeed, outfeed or collective that blocks it."}
    OutfeedPage:
      type: object
      required: [values, next, state, done]
      properties:
        values:
          type: array
          items:
            type: object
            properties:
              index: {type: integer, format: int64}
              replica: {type: integer}
              step: {type: integer, format: int64}
              value: {$ref: "#/components/schemas/Literal"}
        next: {type: integer, format: int64}
        state: {$ref: "#/components/schemas/JobState"}
        done: {type: boolean, description: The job has ended and nothing is left.}

    Buffer:
      type: object
      properties:
        id: {type: string}
        shape: {type: string}
        device: {type: string}
        bytes: {type: integer, format: int64}
        paddedBytes: {type: integer, format: int64}
        buffers:
          type: object
          description: By the names in an uploaded file.
          additionalProperties: {$ref: "#/components/schemas/Buffer"}
    Device:
      type: object
      required: [id, platform, memory, streams, transfers]
      properties:
        id: {type: string}
        platform: {$ref: "#/components/schemas/Platform"}
        failure: {type: string, nullable: true, description: Why it is out of service.}
        memory:
          type: object
          properties:
            usedBytes: {type: integer, format: int64}
            constantBytes: {type: integer, format: int64, description: Held by cached executables until it is needed.}
            limitBytes: {type: integer, format: int64}
        streams:
          type: object
          properties:
            created: {type: integer, format: int64}
            reused: {type: integer, format: int64}
            dropped: {type: integer, format: int64}
            borrowed: {type: integer}
            idle: {type: integer}
        transfers:
          type: object
          properties:
            limit: {type: integer}
            active: {type: integer}
            rejected: {type: integer, format: int64}
            toDevice: {type: integer, format: int64}
            toHost: {type: integer, format: int64}
            bytesToDevice: {type: integer, format: int64}
            bytesToHost: {type: integer, format: int64}

    Problem:
      type: object
      required: [status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string, example: hlo-syntax}
        detail: {type: string, description: What to change.}
        line: {type: integer, description: Of an error in HLO.}
        column: {type: integer}
        excerpt: {type: string}
        nextStep: {type: integer, format: int64, description: Of infeed that found no room.}
        error: {type: string, description: "The detail again, under /v2."}
