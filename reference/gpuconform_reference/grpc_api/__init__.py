"""The kubelet's gRPC APIs for device plugins and DRA drivers: the only code that the kit and the reference share.

The stubs are generated from the `.proto` files, in the folder `reference`, with grpcio-tools 1.70.0. Stubs refuse a
runtime older than their generator, so a newer one means raising the package's lower bounds on grpcio and protobuf.

    python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. --grpc_python_out=. \\
        gpuconform_reference/grpc_api/*.proto
"""
