#pragma once

#include "core/base/json_tree_writer.h"
#include "core/base/json_writer.h"
#include "core/base/time.h"

#include <algorithm>
#include <vector>

// One function template lists the fields of a record, and an archive either reads or writes them:
//
//     template <typename Archive>
//     void mapPin(Archive& archive, Mapped<Archive, Pin> pin)
//     {
//         archive.mapRequired("match", pin.match);
//         archive.mapRequired("device", pin.device, DeviceCodec());
//     }
//
//                    Writing an empty value     Reading a key that is missing or null
//     mapRequired    writes it                  throws an Error that names the key
//     mapOptional    writes it; nullopt is null leaves the value unchanged
//     mapOmittable   omits the key              leaves the value unchanged
//
// The last argument applies to the content of a std::optional. It is either a codec, or a callable that maps the fields
// of an object. With a callable, a container is an array of such objects.

namespace placelens {

/// A reference to a T that is mutable only for an archive that reads.
template <typename Archive, typename T>
using Mapped = std::conditional_t<Archive::kIsReading, T&, const T&>;

/// A codec's decode() validates and converts a value that is not null. A codec that changes the representation also has
/// encode(), which must be neither overloaded nor a template.
template <typename Codec, typename T>
concept JsonCodecFor =
    requires(const Codec& codec, const Json& json, T& value) { codec.decode(json, std::string_view(), value); };

/// The codec for Microseconds and for the types that nlohmann converts.
struct DefaultCodec
{
    template <typename T>
    static void decode(const Json& json, std::string_view key, T& value)
    {
        if constexpr (std::same_as<T, Microseconds>)
            value = Microseconds(convertJson<double>(json, key));
        else
            value = convertJson<T>(json, key);
    }
};

struct NonNegativeCodec
{
    template <typename T>
    static void decode(const Json& json, std::string_view key, T& value)
    {
        DefaultCodec::decode(json, key, value);
        requireNonNegative(json, key);
    }
};

/// Stores a T as toString(value). `ParseName` throws if a name is invalid.
template <typename T, T (*ParseName)(std::string_view)>
struct NameCodec
{
    static auto encode(const T& value) { return toString(value); }

    static void decode(const Json& json, std::string_view key, T& value)
    {
        value = ParseName(convertJson<std::string>(json, key));
    }
};

class JsonInputArchive
{
public:
    static constexpr bool kIsReading = true;

    explicit JsonInputArchive(const Json& object)
        : m_object(&object)
    {}

    void mapFormat(std::string_view format, int version) const { requireFormat(*m_object, format, version); }

    template <typename T, typename Mapping = DefaultCodec>
    void mapRequired(std::string_view key, T& value, const Mapping& mapping = {})
    {
        if (!readMember(key, value, mapping))
            throwMissingKey(key);
    }

    template <typename T, typename Mapping = DefaultCodec>
    void mapOptional(std::string_view key, T& value, const Mapping& mapping = {})
    {
        readMember(key, value, mapping);
    }

    template <typename T, typename Mapping = DefaultCodec>
    void mapOmittable(std::string_view key, T& value, const Mapping& mapping = {})
    {
        readMember(key, value, mapping);
    }

    /// Maps a nested object whose fields belong to the current record. A missing object has no members.
    void mapObject(std::string_view key, const auto& mapFields) { readObject(markMemberAsMapped(key), mapFields); }

    /// For an optional record whose fields are in the current object: maps `field`, whose key is set only if the record
    /// exists. Returns whether `record` has a value.
    template <typename T, typename Field>
    bool mapGroupKey(std::string_view key, std::optional<T>& record, Field T::* field)
    {
        if (Field value{}; readMember(key, value, DefaultCodec()))
            record.emplace().*field = value;
        return record.has_value();
    }

    /// No-op: a derived member is written but never read.
    void writeDerivedMember(std::string_view /*key*/, const auto& /*value*/) {}

    const Json& getObject() const { return *m_object; }

    /// Whether the current object has a member `key` that has been mapped.
    bool isMapped(std::string_view key) const
    {
        return m_object->contains(key) && std::ranges::contains(m_mappedMembers, &getMember(*m_object, key));
    }

private:
    const Json& markMemberAsMapped(std::string_view key)
    {
        return *m_mappedMembers.emplace_back(&getMember(*m_object, key));
    }

    bool readMember(std::string_view key, auto& value, const auto& mapping)
    {
        const Json& member = markMemberAsMapped(key);
        if (!member.is_null())
            readValue(member, key, value, mapping);
        return !member.is_null();
    }

    template <typename T, typename Mapping>
    void readValue(const Json& json, std::string_view key, T& value, const Mapping& mapping)
    {
        if constexpr (requires { value.has_value(); }) {
            readValue(json, key, value.emplace(), mapping);
        } else if constexpr (JsonCodecFor<Mapping, T>) {
            mapping.decode(json, key, value);
        } else if constexpr (requires { typename T::mapped_type; }) {
            for (const Json& element : json) {
                std::pair<typename T::key_type, typename T::mapped_type> entry;
                readValue(element, key, entry, mapping);
                value.insert_or_assign(std::move(entry.first), std::move(entry.second));
            }
        } else if constexpr (std::ranges::range<T>) {
            value.reserve(json.size());
            for (const Json& element : json)
                readValue(element, key, value.emplace_back(), mapping);
        } else {
            readObject(json, [&] { mapping(value); });
        }
    }

    void readObject(const Json& object, const auto& mapFields)
    {
        const Json* const parentObject = std::exchange(m_object, &object);
        const std::size_t mappedMemberCount = m_mappedMembers.size();
        mapFields();
        m_mappedMembers.resize(mappedMemberCount);
        m_object = parentObject;
    }

    const Json* m_object;
    std::vector<const Json*> m_mappedMembers; // Members of the current object and its ancestors.
};

/// Writes the fields that JsonInputArchive reads.
template <typename Writer, typename Destination>
class JsonOutputArchive
{
public:
    static constexpr bool kIsReading = false;

    explicit JsonOutputArchive(Destination& destination)
        : m_writer(destination)
    {}

    void mapFormat(std::string_view format, int version)
    {
        m_writer.writeMember("format", format);
        m_writer.writeMember("version", version);
    }

    template <typename T, typename Mapping = DefaultCodec>
    void mapRequired(std::string_view key, const T& value, const Mapping& mapping = {})
    {
        if constexpr (requires { value.has_value(); })
            value ? mapRequired(key, *value, mapping) : m_writer.writeMember(key, nullptr);
        else if constexpr (requires { &Mapping::encode; })
            m_writer.writeMember(key, mapping.encode(value));
        else if constexpr (std::same_as<T, Microseconds>)
            m_writer.writeMember(key, value.count());
        else if constexpr (JsonCodecFor<Mapping, T>)
            m_writer.writeMember(key, value);
        else if constexpr (std::ranges::range<T>)
            m_writer.writeRows(key, value, mapping);
        else
            mapObject(key, [&] { mapping(value); });
    }

    template <typename T, typename Mapping = DefaultCodec>
    void mapOptional(std::string_view key, const T& value, const Mapping& mapping = {})
    {
        mapRequired(key, value, mapping);
    }

    template <typename T, typename Mapping = DefaultCodec>
    void mapOmittable(std::string_view key, const T& value, const Mapping& mapping = {})
    {
        if (!isEmpty(value))
            mapRequired(key, value, mapping);
    }

    void mapObject(std::string_view key, const auto& mapFields) { m_writer.writeMember(key, mapFields); }

    template <typename T, typename Field>
    bool mapGroupKey(std::string_view key, const std::optional<T>& record, Field T::* field)
    {
        if (record)
            mapRequired(key, (*record).*field);
        return record.has_value();
    }

    void writeDerivedMember(std::string_view key, const auto& value) { mapRequired(key, value); }

private:
    static bool isEmpty(const auto& value)
    {
        if constexpr (requires { value.empty(); })
            return value.empty();
        else
            return !value;
    }

    Writer m_writer;
};

/// Writes the members of the object that a JsonWriter has open. Each key may be mapped only once.
using JsonStreamArchive = JsonOutputArchive<JsonWriter&, JsonWriter>;

/// Adds members to a Json. Mapping a key again replaces its value, or extends its objects.
using JsonTreeArchive = JsonOutputArchive<JsonTreeWriter, Json>;

} // namespace placelens
