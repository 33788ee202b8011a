//! `#[derive(Input)]`.

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Expr, Fields, Lit, LitStr, Meta, ext::IdentExt,
    parse_macro_input,
};

/// Gives a struct, or an enum of plain variants, a JSON Schema and a way to read it.
///
/// Fields are named in camelCase, and their doc comments describe them. A field is required unless
/// it is an `Option` or has a default. `#[input(...)]` takes `default = LITERAL`, `rename = "name"`
/// and `flatten` on a field, and `open` on a struct that tolerates other keys.
#[proc_macro_derive(Input, attributes(input))]
pub fn derive(item: TokenStream) -> TokenStream {
    let item = parse_macro_input!(item as DeriveInput);
    let body = match &item.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => {
            of_struct(&item.attrs, &data.fields)
        }
        Data::Enum(data)
            if data
                .variants
                .iter()
                .all(|variant| variant.fields.is_empty()) =>
        {
            of_enum(data)
        }
        _ => Err(syn::Error::new_spanned(
            &item.ident,
            "Input is for structs with named fields and enums without any",
        )),
    };
    let name = &item.ident;
    body.map_or_else(
        syn::Error::into_compile_error,
        |body| quote!(impl ::kubehost_sdk::Input for #name { #body }),
    )
    .into()
}

#[derive(Default)]
struct Notes {
    description: String,
    /// As JSON.
    default: String,
    rename: Option<String>,
    flatten: bool,
    open: bool,
}

fn notes(attributes: &[Attribute]) -> syn::Result<Notes> {
    let mut notes = Notes::default();
    for attribute in attributes {
        if let Meta::NameValue(pair) = &attribute.meta
            && pair.path.is_ident("doc")
            && let Expr::Lit(literal) = &pair.value
            && let Lit::Str(text) = &literal.lit
        {
            notes.description = format!("{} {}", notes.description, text.value().trim())
                .trim()
                .into();
        } else if attribute.path().is_ident("input") {
            attribute.parse_nested_meta(|meta| {
                match meta.path.require_ident()?.to_string().as_str() {
                    "default" => {
                        notes.default = match meta.value()?.parse()? {
                            Lit::Str(text) => format!("{:?}", text.value()),
                            Lit::Int(number) => number.base10_digits().into(),
                            other => other.to_token_stream().to_string(),
                        }
                    }
                    "rename" => notes.rename = Some(meta.value()?.parse::<LitStr>()?.value()),
                    "flatten" => notes.flatten = true,
                    "open" => notes.open = true,
                    _ => return Err(meta.error("expected default, rename, flatten or open")),
                }
                Ok(())
            })?;
        }
    }
    Ok(notes)
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_').filter(|word| !word.is_empty());
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| {
        text + &word
            .chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(word.chars().skip(1))
            .collect::<String>()
    })
}

fn of_struct(attributes: &[Attribute], fields: &Fields) -> syn::Result<Box<dyn ToTokens>> {
    let mut described = Vec::new();
    let mut decoded = Vec::new();
    for field in fields {
        let Some(ident) = &field.ident else { continue };
        let kind = &field.ty;
        let Notes {
            description,
            default,
            rename,
            flatten,
            ..
        } = notes(&field.attrs)?;
        let name = if flatten {
            String::new()
        } else {
            rename.unwrap_or_else(|| camel_case(&ident.unraw().to_string()))
        };
        described.push(
            quote!(::kubehost_sdk::manifest::Field::of::<#kind>(#name, #description, #default)),
        );
        decoded.push(quote!(#ident: ::kubehost_sdk::manifest::take(&mut value, #name)?));
    }
    let open = notes(attributes)?.open;
    Ok(Box::new(quote! {
        const SCHEMA: ::kubehost_sdk::manifest::Schema =
            ::kubehost_sdk::manifest::Schema::Object { fields: &[#(#described),*], open: #open };

        #[allow(unused_mut, unused_variables)]
        fn decode(mut value: ::kubehost_sdk::Value) -> ::kubehost_sdk::Result<Self> {
            Ok(Self { #(#decoded),* })
        }
    }))
}

fn of_enum(data: &DataEnum) -> syn::Result<Box<dyn ToTokens>> {
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let names = data.variants.iter().map(|variant| {
        Ok(notes(&variant.attrs)?
            .rename
            .unwrap_or_else(|| variant.ident.to_string()))
    });
    let names = names.collect::<syn::Result<Vec<String>>>()?;
    let keywords = format!(r#""type":"string","enum":{names:?}"#);
    Ok(Box::new(quote! {
        const SCHEMA: ::kubehost_sdk::manifest::Schema =
            ::kubehost_sdk::manifest::Schema::Keywords(#keywords);

        fn decode(value: ::kubehost_sdk::Value) -> ::kubehost_sdk::Result<Self> {
            match value.as_str() {
                #(Some(#names) => Ok(Self::#variants),)*
                _ => Err(::kubehost_sdk::Error::invalid_input("not one of the choices")),
            }
        }
    }))
}
