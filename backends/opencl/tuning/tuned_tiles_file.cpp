#include "backends/opencl/tuning/tuned_tiles_file.h"

#include "core/base/files.h"
#include "core/base/json_archive.h"

#include <algorithm>

namespace placelens::opencl {
namespace {

constexpr std::string_view kTunedFormat = "placelens-tuned-tiles";
constexpr int kTunedVersion = 1;

struct GemmSizesCodec
{
    static auto encode(const GemmShape& shape) { return shape.getSizes(); }

    static void decode(const Json& json, std::string_view key, GemmShape& shape)
    {
        const auto [m, n, k, batch] = convertJson<std::array<std::int64_t, 4>>(json, key);
        if (std::min({m, n, k, batch}) < 1)
            throw Error(R"(a row has "{}" [{}, {}, {}, {}]; each size must be at least 1.)", key, m, n, k, batch);
        shape.m = m;
        shape.n = n;
        shape.k = k;
        shape.batchSize = batch;
    }
};

struct GemmTypeCodec
{
    static std::string_view encode(bool isHalf) { return isHalf ? "f16" : "f32"; }

    static void decode(const Json& json, std::string_view key, bool& isHalf)
    {
        isHalf = convertJson<std::string>(json, key) == encode(true);
    }
};

struct GemmTileCodec
{
    static std::string encode(const GemmTile& tile) { return formatGemmTile(tile); }

    static void decode(const Json& json, std::string_view key, GemmTile& tile)
    {
        tile = parseGemmTile(convertJson<std::string>(json, key));
    }
};

void mapTunedRows(auto& archive, auto& rows, std::string_view deviceDescription = {})
{
    archive.mapFormat(kTunedFormat, kTunedVersion);
    archive.writeDerivedMember("device", deviceDescription);
    archive.mapRequired("rows", rows, [&](auto& row) {
        archive.mapRequired("mnkb", row.shape, GemmSizesCodec());
        archive.mapRequired("type", row.shape.isHalf, GemmTypeCodec());
        archive.mapRequired("adj_lhs", row.shape.adjLhs);
        archive.mapRequired("adj_rhs", row.shape.adjRhs);
        archive.mapRequired("best", row.bestTile, GemmTileCodec());
        archive.mapRequired("fallback", row.fallbackTile, GemmTileCodec());
    });
}

} // namespace

void writeTunedRows(const std::filesystem::path& path, std::span<const TunedRow> rows,
                    const std::string& deviceDescription)
{
    Json document;
    JsonTreeArchive archive(document);
    mapTunedRows(archive, rows, deviceDescription);
    writeFileAtomically(path, dumpJson(document) + '\n');
}

std::vector<TunedRow> readTunedRows(const std::filesystem::path& path)
{
    const Json document = readJsonFile(path);
    JsonInputArchive archive(document);
    std::vector<TunedRow> rows;
    mapTunedRows(archive, rows);
    return rows;
}

} // namespace placelens::opencl
