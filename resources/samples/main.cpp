#include "resources/samples/model_builder.h"

#include <iostream>

int main(int argc, char** argv)
try {
    using namespace placelens::samples;
    if (argc != 2) {
        std::cerr << "usage: make_samples OUTPUT_DIRECTORY\n";
        return 2;
    }
    const std::filesystem::path outputDirectory = argv[1];
    std::filesystem::create_directories(outputDirectory);
    for (const auto& [name, build] :
         {std::pair{"cnn.onnx", &buildCnn}, {"encoder.onnx", &buildEncoder}, {"fraud-lstm.onnx", &buildFraudLstm}}) {
        ModelBuilder model;
        build(model);
        model.save(outputDirectory / name);
    }
} catch (const std::exception& error) {
    std::cerr << "make_samples: " << error.what() << '\n';
    return 1;
}
